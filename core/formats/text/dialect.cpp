#include "core/formats/text/dialect.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "core/base/names.h"
#include "core/formats/text/numbers.h"

namespace tensorloupe {
namespace {

constexpr size_t kSampleBytes = 1 << 20;

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// "bias 0.5 1" or "bias;0.5" is a row that another separator would split, but "layer 1" is a label.
bool ends_in_numbers(std::string_view cell) {
  const size_t gap = cell.find_last_of(" \t;|");
  if (gap == std::string_view::npos) return false;
  const std::string_view last = cell.substr(gap + 1);
  return cell[gap] == ' ' && is_digits(last)
             ? could_be_number(cell.substr(0, gap).substr(cell.substr(0, gap).rfind(' ') + 1))
             : could_be_number(last);
}

struct Example {
  explicit operator bool() const { return line > 0; }
  void keep_first(const Records& rows, std::string_view cell) {
    if (line == 0) *this = {rows.line_number(), cell};
  }
  std::string text() const { return fmt("{} on line {}", in_quotes(value), line); }

  int64_t line = 0;
  std::string_view value;
};

}  // namespace

bool could_be_number(std::string_view cell) { return parse_cell(cell, '.') || parse_cell(cell, ','); }

bool looks_like_label(std::string_view cell) {
  if (cell.starts_with('#')) return cell.size() > 1 && !cell.ends_with('!') && !cell.ends_with('?');  // #DIV/0!
  if (!is_digits(cell.substr(0, 1))) {
    return std::string_view("+-.,$(").find(cell.front()) == std::string_view::npos && !cell.starts_with("€") &&
           !cell.starts_with("£") && !cell.starts_with("−");
  }
  // Else it is numbers that another separator would split.
  if (cell.find_first_of(",;|\t") != std::string_view::npos || cell.find(" -") != std::string_view::npos) return false;
  const std::string_view word = cell.substr(0, cell.find(' '));
  const auto is_letter = [](char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; };
  const bool is_date = word.find_first_of(":-") != std::string_view::npos || std::ranges::count(word, '/') > 1 ||
                       std::ranges::count(word, '.') > 1;
  const bool names_month =
      mentions(cell, {" jan", " feb", " mar", " apr", " may", " jun", " jul", " aug", " sep", " oct", " nov", " dec"});
  if (names_month && is_digit(cell.back())) return true;
  return !could_be_number(word) && (is_date || std::ranges::any_of(word, is_letter));
}

char choose_separator(std::string_view text) {
  struct Candidate {
    char separator;
    int64_t clean_rows = 0;  // With numbers, and otherwise only labels.
    int64_t numbers = 0;
  };
  std::array candidates{Candidate{'\t'}, Candidate{';'}, Candidate{'|'}, Candidate{','}, Candidate{' '}};
  for (Candidate& candidate : candidates) {
    std::string ignored;
    const bool takes_hashes = has_hash_labels(text.substr(0, kSampleBytes), candidate.separator, ignored);
    for (Records rows(text.substr(0, kSampleBytes), candidate.separator, takes_hashes); rows.next();) {
      if (rows.cells().size() == 1 && candidate.separator != ' ') continue;
      int64_t numbers = 0;
      bool is_clean = true;
      for (const TableCell& cell : rows.cells()) {
        // In "1,5 200,3", the commas are decimal marks.
        const bool is_split = candidate.separator == ',' && !cell.is_quoted &&
                              cell.text.find(' ') != std::string_view::npos && !cell.text.ends_with(" %");
        const bool is_number = !is_split && could_be_number(cell.text);
        numbers += is_number ? 1 : 0;
        is_clean = is_clean &&
                   (is_number || cell.text.empty() || (looks_like_label(cell.text) && !ends_in_numbers(cell.text)));
      }
      candidate.numbers += numbers;
      candidate.clean_rows += numbers > 0 && is_clean ? 1 : 0;
    }
  }
  // Titles and labels give spaces more rows than they deserve, so an earlier candidate needs only half as many.
  const int64_t most = std::ranges::max(candidates, {}, &Candidate::clean_rows).clean_rows;
  const auto* fit = std::ranges::find_if(candidates, [&](const Candidate& c) { return 2 * c.clean_rows > most; });
  if (fit != candidates.end()) return fit->separator;
  return std::ranges::max(candidates, {}, &Candidate::numbers).separator;
}

bool is_column_of_decimal_commas(std::string_view text, std::vector<std::string>& notes) {
  bool is_plain = false;
  bool has_pairs = false;
  size_t header_cells = 0;
  for (Records rows(text, ','); rows.next();) {
    const std::vector<TableCell>& cells = rows.cells();
    const std::string_view whole = cells.front().text;
    if (!has_pairs && !std::ranges::any_of(cells, could_be_number, &TableCell::text)) {
      header_cells = cells.size();
      continue;
    }
    if (cells.size() > 2 || cells.front().is_quoted || !parse_number(rows.row_text(), ',') ||
        whole.find('.') != std::string_view::npos)
      return false;
    if (cells.size() == 1) continue;
    if (whole.empty() || cells.back().text.empty()) return false;
    has_pairs = true;
    // Nobody writes integers as -0 or 05.
    const std::string_view fraction = cells.back().text;
    is_plain = is_plain || whole == "-0" || (fraction.size() > 1 && fraction.front() == '0' && is_digits(fraction));
  }
  if (!has_pairs || header_cells == 2) return false;
  if (is_plain) {
    notes.emplace_back("read as one column with decimal commas; for two columns, give --separator ,");
  } else {
    notes.emplace_back(
        "the commas are ambiguous: read as two columns of integers; for one column with decimal commas, give --decimal "
        ",");
  }
  return is_plain;
}

bool is_column_of_spaced_numbers(std::string_view text, std::vector<std::string>& notes) {
  constexpr int kMostHeadings = 8;
  int headings = 0;
  bool has_spaces = false;
  bool has_fixed_spaces = false;
  bool has_commas = false;
  bool cannot_be_columns = false;
  std::optional<int64_t> groups;
  for (Records rows(text, ';'); rows.next();) {
    const std::string_view row = rows.row_text();
    if (!could_be_number(row)) {
      // Only headings may come before.
      if (groups || ++headings > kMostHeadings) return false;
      for (const char separator : {' ', ',', ';'}) {
        Records cells(row, separator);
        if (cells.next() && std::ranges::count_if(cells.cells(), could_be_number, &TableCell::text) > 1) return false;
      }
      continue;
    }
    const int64_t spaces = std::ranges::count(row, ' ');
    has_spaces = has_spaces || spaces > 0;
    has_fixed_spaces = has_fixed_spaces || row.find("\u00A0") != std::string_view::npos ||
                       row.find("\u202F") != std::string_view::npos;
    has_commas = has_commas || row.find(',') != std::string_view::npos;
    cannot_be_columns =
        cannot_be_columns || spaces != groups.value_or(spaces) || row.find(" 0") != std::string_view::npos;
    groups = spaces;
  }
  if (!has_spaces) return has_fixed_spaces;
  const bool is_one_column = has_commas || cannot_be_columns;
  notes.emplace_back(
      is_one_column
          ? "read as one column whose spaces separate thousands; for several columns, give --separator space"
          : "the spaces are ambiguous: read as between columns; if they separate thousands, give --separator ';'");
  return is_one_column;
}

bool has_hash_labels(std::string_view text, char separator, std::string& left_out) {
  if (text.find('#') == std::string_view::npos) return false;
  std::map<size_t, int64_t> first_hash_lines;  // By width.
  size_t width = 0;
  bool others_have_labels = true;
  for (Records rows(text, separator, true); rows.next();) {
    const std::vector<TableCell>& cells = rows.cells();
    const std::string_view first = cells.front().text;
    if (std::ranges::none_of(std::span(cells).subspan(1), could_be_number, &TableCell::text) && !could_be_number(first))
      continue;
    if (first.starts_with('#') && !cells.front().is_quoted && looks_like_label(first) && !could_be_number(first)) {
      if (!first_hash_lines.contains(cells.size()) && first_hash_lines.size() < 8)
        first_hash_lines[cells.size()] = rows.line_number();
    } else if (!first.empty()) {
      width = cells.size();
      others_have_labels = others_have_labels && !could_be_number(first);
    }
  }
  if (width == 0 || !first_hash_lines.contains(width)) return width == 0 && !first_hash_lines.empty();
  if (!others_have_labels)
    left_out = fmt("line {} begins with # and is left out as a comment, though it is as wide as a row",
                   first_hash_lines[width]);
  return others_have_labels;
}

char choose_decimal_mark(Records rows, char separator, std::vector<std::string>& notes) {
  Example needs_point;
  Example needs_comma;
  Example comma_either_way;
  Example point_either_way;
  while (rows.next()) {
    for (const TableCell& cell : rows.cells()) {
      const bool has_comma = cell.text.find(',') != std::string_view::npos;
      if (!has_comma && (cell.text.find('.') == std::string_view::npos || (needs_point && point_either_way))) continue;
      const bool with_point = parse_cell(cell.text, '.').has_value();
      const bool with_comma = parse_cell(cell.text, ',').has_value();
      if (with_point != with_comma) (with_point ? needs_point : needs_comma).keep_first(rows, cell.text);
      if (with_point && with_comma) (has_comma ? comma_either_way : point_either_way).keep_first(rows, cell.text);
    }
  }
  if (needs_point && needs_comma)
    fail("{} has a decimal point, but {} a decimal comma", needs_point.text(), needs_comma.text());
  if (needs_comma && point_either_way)
    notes.push_back(fmt("the point in {} is read as separating thousands", point_either_way.text()));
  if (needs_point && comma_either_way)
    notes.push_back(fmt("the comma in {} is read as separating thousands", comma_either_way.text()));
  if (needs_point || needs_comma) return needs_point ? '.' : ',';
  if (comma_either_way && (separator != ';' || point_either_way)) {
    fail("{} is ambiguous: its comma may be a decimal mark or separate thousands; give --decimal , or --decimal .",
         comma_either_way.text());
  }
  if (comma_either_way || (point_either_way && separator == ';')) {
    notes.push_back(fmt("{} is ambiguous: read with a decimal mark; if that separates thousands, give --decimal {}",
                        (comma_either_way ? comma_either_way : point_either_way).text(), comma_either_way ? '.' : ','));
  }
  return comma_either_way ? ',' : '.';
}

}  // namespace tensorloupe
