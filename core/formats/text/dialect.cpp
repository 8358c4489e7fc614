#include "core/formats/text/dialect.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/text/numbers.h"

namespace tensorloupe {
namespace {

constexpr size_t kSampleBytes = 1 << 20;

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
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

bool could_be_number(std::string_view cell) { return parse_number(cell, '.') || parse_number(cell, ','); }

char choose_separator(std::string_view text) {
  char best = ' ';
  int64_t best_score = 0;
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    int64_t score = 0;
    bool separates = separator == ' ';
    for (Records rows(text.substr(0, kSampleBytes), separator); rows.next();) {
      for (const TableCell& cell : rows.cells()) {
        if (!could_be_number(cell.text)) continue;
        score += std::ssize(cell.text) + 1;
        separates = separates || rows.cells().size() > 1;
      }
    }
    if (separates && score > best_score) std::tie(best, best_score) = std::pair(separator, score);
  }
  return best;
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

char choose_decimal_mark(Records rows, char separator, std::vector<std::string>& notes) {
  Example needs_point;
  Example needs_comma;
  Example comma_either_way;
  Example point_either_way;
  while (rows.next()) {
    for (const TableCell& cell : rows.cells()) {
      const bool has_comma = cell.text.find(',') != std::string_view::npos;
      if (!has_comma && (cell.text.find('.') == std::string_view::npos || (needs_point && point_either_way))) continue;
      const bool with_point = parse_number(cell.text, '.').has_value();
      const bool with_comma = parse_number(cell.text, ',').has_value();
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
