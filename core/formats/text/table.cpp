#include "core/formats/text/table.h"

#include <algorithm>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/findings.h"
#include "core/formats/text/dialect.h"
#include "core/formats/text/numbers.h"
#include "core/tensor/encoding.h"

namespace tensorloupe {
namespace {

using Row = std::vector<TableCell>;

bool is_blank(const TableCell& cell) { return cell.text.empty(); }
bool is_numeric(const TableCell& cell) { return could_be_number(cell.text); }
bool is_word(const TableCell& cell) { return !is_blank(cell) && !is_numeric(cell); }

bool is_label(const TableCell& cell) { return is_word(cell) && looks_like_label(cell.text); }
bool is_percentage(const TableCell& cell) { return cell.text.ends_with('%') && is_numeric(cell); }
bool is_plain_number(const TableCell& cell) { return !cell.text.ends_with('%') && is_numeric(cell); }

// 25%, 50%, 75%: quantiles, which name their rows.
bool are_quantiles(std::span<const Row> rows) {
  int64_t last = -1;
  return std::ranges::all_of(rows, [&](const Row& row) {
    const std::string_view text = row.front().text;
    const std::optional<int64_t> number =
        text.ends_with('%') ? parse_integer(text.substr(0, text.size() - 1)) : std::nullopt;
    return number && std::exchange(last, *number) < *number && row.size() > 1 &&
           std::ranges::count_if(row, is_percentage) == 1;
  });
}

bool counts_upwards(std::span<const TableCell> cells) {
  const std::optional<int64_t> first = cells.empty() ? std::nullopt : parse_integer(cells.front().text);
  if (!first || *first < 0 || *first > kMostValues) return false;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].text != std::to_string(*first + static_cast<int64_t>(i))) return false;
  }
  return true;
}

class TableReader {
 public:
  TableReader(const InputFile& file, std::string_view text, char separator, bool has_hash_labels,
              const TableDialect& given, TensorFile& result)
      : file_(file),
        rows_(text, separator, has_hash_labels),
        separator_(separator),
        given_(given),
        result_(result),
        may_have_commas_(separator != ',' || text.find('"') != std::string_view::npos),
        is_plain_(text.find_first_not_of("0123456789.e+-,\t\r\nnaif(j)") == std::string_view::npos) {}

  void read() {
    for (int64_t row = 0; row < given_.header_rows.value_or(0) && rows_.next(); ++row) take_as_heading();
    survey_columns();
    if (!given_.header_rows) skip_headings();
    settle_labels();

    decimal_mark_ = given_.decimal_mark ? *given_.decimal_mark
                    : may_have_commas_  ? choose_decimal_mark(rows_, separator_, result_.notes)
                                        : '.';
    read_values();
  }

 private:
  // The usual width of the rows that have numbers, and which of their columns have only labels.
  void survey_columns() {
    constexpr size_t kSampleRows = 1000;
    constexpr size_t kSampleCells = 200'000;
    std::map<size_t, std::vector<Row>> by_width;
    size_t cells = 0;
    Records rows = rows_;
    for (size_t seen = 0; seen < kSampleRows && (cells < kSampleCells || seen < 4) && rows.next();) {
      if (std::ranges::none_of(rows.cells(), is_numeric)) continue;
      ++seen;
      cells += rows.cells().size();
      std::vector<Row>& alike = by_width[rows.cells().size()];
      alike.push_back(rows.cells());
      if (width_ == 0 || alike.size() >= by_width[width_].size()) width_ = rows.cells().size();
    }
    if (width_ == 0) fail("there are no numbers");
    sample_ = std::move(by_width[width_]);
    is_label_.resize(width_);
    has_percentages_.resize(width_);
    for (size_t column = 0; column < width_; ++column) {
      const auto count = [&](bool (*is_so)(const TableCell&)) {
        return std::ranges::count_if(sample_, [&](const Row& row) { return is_so(row[column]); });
      };
      const int64_t labels = count(is_label);
      const int64_t filled = std::ssize(sample_) - count(is_blank);
      const int64_t percentages = count(is_percentage);
      const TableCell& last = sample_.back()[column];
      const bool all_are_names = is_word(last) && labels + (column == 0 ? percentages : 0) == filled;
      // Among the names of rows, a few may well be numbers.
      const bool most_are_names =
          labels > 1 && 2 * (labels + percentages) > filled && labels == count(is_word) && is_label(last);
      is_label_[column] =
          column == 0 ? all_are_names || most_are_names || are_quantiles(sample_) : all_are_names && sample_.size() > 1;
      has_percentages_[column] = 2 * percentages > filled;
    }
  }

  // A percentage above plain numbers is their heading.
  bool has_words_among_values(const Row& row) const {
    for (size_t column = 0; column < row.size(); ++column) {
      if (row.size() == width_ && is_label_[column]) continue;
      if (is_word(row[column]) || (is_percentage(row[column]) && (row.size() != width_ || !has_percentages_[column])))
        return true;
    }
    return false;
  }

  bool has_counting_index(std::span<const Row> rows) const {
    std::vector<TableCell> index;
    for (const Row& row : rows) index.push_back(row.front());
    return counts_upwards(index);
  }

  // A row of numbers that names the columns, as pandas' 0,1,2… does. Adds a note if that cannot be told.
  bool is_numbered_heading(const Row& row) {
    const bool has_corner = is_blank(row.front()) || is_label(row.front());
    const std::span<const TableCell> names = std::span(row).subspan(has_corner ? 1 : 0);
    const bool follows_header = header_.size() == width_ && std::ranges::none_of(header_, is_blank);
    if (follows_header || names.empty() || !std::ranges::all_of(names, is_numeric)) return false;
    const bool counts = counts_upwards(names);
    const bool counts_from_zero = counts && names.front().text == "0";
    if (row.size() + 1 == width_) return counts_from_zero && rows_.is_indented() && has_counting_index(sample_);
    if (row.size() != width_ || sample_.size() < 2) return false;
    const auto below = std::span(sample_).subspan(1);
    const bool has_empty_corner = is_blank(row.front());
    if (has_empty_corner &&
        (is_label_.front() || counts_from_zero || (counts && below.size() > 1 && has_counting_index(below))))
      return true;
    if (has_corner && !has_empty_corner && counts && !is_label_.front()) return true;

    int64_t integers = 0;
    for (const Row& other : below)
      integers += std::ranges::count_if(std::span(other).last(names.size()),
                                        [](const TableCell& cell) { return parse_integer(cell.text).has_value(); });
    const bool is_heading = (counts_from_zero || (counts && has_corner && !has_empty_corner)) && names.size() > 1 &&
                            2 * integers < std::ssize(below) * std::ssize(names);
    if (is_heading || counts_from_zero || has_empty_corner) {
      result_.notes.push_back(fmt("the first row is ambiguous: {} is read as {}; otherwise give --header-rows {}",
                                  in_quotes(rows_.row_text().substr(0, 24)), is_heading ? "column names" : "values",
                                  headings_ + (is_heading ? 0 : 1)));
    }
    return is_heading;
  }

  // A row that is no row of values, but is too much like one to pass over in silence.
  bool is_doubtful_heading(const Row& row) const {
    const int64_t numbers = std::ranges::count_if(row, is_plain_number);
    if (row.size() != width_) return numbers > 1 && numbers > std::ranges::count_if(row, is_word);
    const bool follows_header =
        header_.size() == width_ && std::ranges::none_of(std::span(header_).subspan(1), is_blank);
    return numbers > 0 || (follows_header && std::ranges::none_of(row, is_label));
  }

  std::string doubt_about(const Row& row) const {
    const auto word = std::find_if(row.rbegin(), row.rend(),
                                   [](const TableCell& cell) { return is_word(cell) || is_percentage(cell); });
    return fmt("line {} is ambiguous: {} is not a number, but the row may be a heading; if so, give --header-rows {}",
               rows_.line_number(), in_quotes(word == row.rend() ? "" : word->text), headings_ + 1);
  }

  void take_as_heading() {
    constexpr size_t kMostText = 4096;
    if (const std::string_view row = rows_.row_text();
        row.ends_with('*') && could_be_number(trimmed(row.substr(0, row.size() - 1))))
      fail("line {} is a factor for the printed values, {}; print them without one", rows_.line_number(),
           in_quotes(row));
    ++headings_;
    header_is_indented_ = rows_.is_indented();
    std::string& titles = result_.metadata["title"];
    if (!last_heading_.empty() && titles.size() < kMostText)
      titles.append(titles.empty() ? "" : "\n").append(last_heading_);
    last_heading_ = rows_.row_text().substr(0, kMostText);
    header_ = rows_.cells();
    is_plain_ = false;
  }

  // Leaves `rows_` before the first row of values.
  void skip_headings() {
    constexpr int kMostMixedRows = 100;
    std::string doubt;
    std::optional<Records> first_empty_row;
    for (Records before = rows_; rows_.next(); before = rows_) {
      const Row& row = rows_.cells();
      if (std::ranges::all_of(row, is_blank)) {
        const bool follows_title = !header_.empty() && std::ranges::any_of(std::span(header_).subspan(1), is_blank);
        if (!first_empty_row && !follows_title && row.size() == width_) first_empty_row = before;
        continue;
      }
      const bool is_numbered = is_numbered_heading(row);
      if (!is_numbered && !has_words_among_values(row) &&
          (row.size() != width_ || std::ranges::any_of(row, is_numeric))) {
        if (!doubt.empty()) throw Error(doubt);
        rows_ = first_empty_row.value_or(before);
        return;
      }
      const bool is_mixed = !is_numbered && is_doubtful_heading(row);
      doubt = !is_mixed ? "" : doubt.empty() ? doubt_about(row) : doubt;
      if (is_mixed && ++mixed_rows_ > kMostMixedRows) throw Error(doubt);
      first_empty_row.reset();
      take_as_heading();
    }
    throw Error(doubt.empty() ? "there are no rows of numbers" : doubt);
  }

  void settle_labels() {
    // pandas saves an empty corner above its index. R leaves it out, and so does pandas in print.
    const bool names_the_rest = header_.size() > 1 && std::ranges::none_of(std::span(header_).subspan(1), is_blank);
    const bool has_empty_corner =
        header_.size() == width_ && names_the_rest &&
        (is_blank(header_.front()) || header_.front().text == "Unnamed: 0" || header_.front().text == "#");
    const bool is_from_r = !header_.empty() && header_.front().is_quoted && sample_.back().front().is_quoted &&
                           !sample_.back().back().is_quoted;
    const bool lacks_corner =
        !header_.empty() && header_.size() + 1 == width_ && (is_from_r || (separator_ == ' ' && header_is_indented_));
    if (headings_ > 1 && !given_.header_rows)
      result_.notes.push_back(fmt("the first {} rows are read as titles and headings", headings_));
    if (has_empty_corner || lacks_corner) is_label_.front() = true;
    std::vector<int64_t> labels;
    for (size_t column = 0; column < width_; ++column) {
      if (is_label_[column]) labels.push_back(static_cast<int64_t>(column) + 1);
    }
    if (!labels.empty()) {
      labels.resize(std::min<size_t>(labels.size(), 20));
      result_.notes.push_back(fmt("left out column{} {}, as labels", labels.size() > 1 ? "s" : "", join(labels, ", ")));
      is_plain_ = false;
    }
    if (header_.size() + (lacks_corner ? 1 : 0) != width_) {
      if (!header_.empty()) take_as_title();
      return;
    }
    std::vector<std::string> names;
    for (size_t i = 0; i < header_.size(); ++i) {
      if (lacks_corner || !is_label_[i]) names.push_back(quoted_item(header_[i].text));
    }
    add_metadata_list(result_, "columns", std::move(names));
  }

  void take_as_title() {
    std::string& titles = result_.metadata["title"];
    titles.append(titles.empty() ? "" : "\n").append(last_heading_);
    header_.clear();
  }

  void read_row(NumberList& numbers) {
    const Row& row = rows_.cells();
    if (row.front().text.starts_with(".."))
      fail("line {}: the printout leaves values out, at \"...\"", rows_.line_number());
    if (row.size() != width_) {
      fail("line {} has {}, but the other rows have {}: {}", rows_.line_number(), counted(std::ssize(row), "cell"),
           width_, in_quotes(rows_.row_text().substr(0, 60)));
    }
    for (size_t column = 0; column < width_; ++column) {
      if (is_label_[column]) continue;
      const std::string_view text = row[column].text;
      const std::optional<TextNumber> number = text.empty() ? TextNumber{kNaN} : parse_cell(text, decimal_mark_);
      if (text.ends_with('%') && !std::exchange(has_noted_percentages_, true))
        result_.notes.push_back(fmt("percentages such as {} are read as fractions of 1", in_quotes(text)));
      if (!number) fail("line {}, column {}: {} is not a number", rows_.line_number(), column + 1, in_quotes(text));
      numbers.add(*number, text);
    }
  }

  void read_values() {
    NumberList numbers;
    int64_t rows = 0;
    int64_t empty_rows = 0;
    int64_t first_empty_line = 0;
    int64_t blank_lines = 0;
    bool last_column_is_empty =
        width_ > 1 && !is_label_.back() && (header_.size() != width_ || is_blank(header_.back()));
    while (rows_.next()) {
      report_progress(static_cast<int64_t>(rows_.position()), file_.size());
      if (std::ranges::all_of(rows_.cells(), [](const TableCell& cell) { return is_blank(cell) && !cell.is_quoted; })) {
        if (empty_rows++ == 0) first_empty_line = rows_.line_number();
        continue;
      }
      read_row(numbers);
      if (rows++ > 0 && rows_.follows_blank_line()) ++blank_lines;
      last_column_is_empty = last_column_is_empty && is_blank(rows_.cells().back());
    }
    int64_t columns = std::ranges::count(is_label_, false);
    if (empty_rows > 0) {
      add_caveat(result_, Caveat::Kind::left_out,
                 fmt("left out {}, {} line {}; pandas writes a row of NaN like that", counted(empty_rows, "empty row"),
                     empty_rows > 1 ? "from" : "on", first_empty_line));
    }
    if (blank_lines > 0 && width_ == 1)
      result_.notes.push_back("blank lines are skipped; an empty cell in a lone column is written as \"\"");
    if (!numbers.rounding_note().empty()) result_.notes.push_back(numbers.rounding_note());
    LazyTensor tensor = numbers.take({rows, columns});
    if (last_column_is_empty && columns > 1) {
      result_.notes.emplace_back("every row ends in a separator, which is not read as an empty cell");
      tensor = lazy_dense_copy(apply_view(tensor, View(tensor.layout.shape).slice(1, 0, --columns)), Order::row_major);
    }
    // As np.loadtxt gives.
    if (rows == 1 || columns == 1) tensor.layout = Layout::dense({rows * columns});
    result_.tensors.push_back({file_.path().stem().string(), tensor});
    if (!rows_.comments().empty()) result_.metadata["comments"] = rows_.comments();
    if (result_.metadata["title"].empty()) result_.metadata.erase("title");
    const bool is_as_we_write = is_plain_ && blank_lines == 0 && (rows > 1 || columns == 1) &&
                                result_.metadata.empty() && result_.notes.empty() && decimal_mark_ == '.' &&
                                (separator_ == ',' || separator_ == '\t' || width_ == 1);
    if (!is_as_we_write) result_.partly_read = file_.path();
  }

  const InputFile& file_;
  Records rows_;
  char separator_;
  const TableDialect& given_;
  TensorFile& result_;
  bool may_have_commas_;  // Within cells.
  char decimal_mark_ = '.';
  size_t width_ = 0;
  std::vector<Row> sample_;
  std::vector<bool> is_label_;
  std::vector<bool> has_percentages_;
  bool has_noted_percentages_ = false;
  Row header_;
  std::string last_heading_;

  int mixed_rows_ = 0;
  int64_t headings_ = 0;
  bool header_is_indented_ = false;
  bool is_plain_;  // It has nothing that we would not write again.
};

}  // namespace

bool is_text(std::string_view first_bytes) {
  if (is_utf16(first_bytes)) return std::ranges::count(first_bytes, '\0') * 4 > std::ssize(first_bytes) - 2;
  return std::ranges::none_of(first_bytes, [](char c) {
    return static_cast<uint8_t>(c) < ' ' && c != '\t' && c != '\n' && c != '\r' && c != '\f';
  });
}

bool starts_list(std::string_view first_bytes) {
  if (first_bytes.starts_with("\uFEFF")) first_bytes.remove_prefix(3);
  const std::string_view text = trimmed(first_bytes);
  const std::string_view inside = text.substr(std::min(text.find_first_not_of("[ \t\r\n"), text.size()));
  return text.starts_with('[') &&
         (inside.starts_with(']') || parse_number(inside.substr(0, inside.find_first_of(",] \t\r\n"))));
}

SharedFile file_of_text(std::string_view text, const std::filesystem::path& path) {
  TemporaryFile copy;
  copy.append(std::as_bytes(std::span(text)));
  return std::make_shared<const InputFile>(path, copy);
}

TensorFile read_table(const SharedFile& file, const TableDialect& dialect) {
  std::string text = text_of(*file);
  std::optional<char> separator = dialect.separator;
  // Excel's own hint. It becomes a blank line, so that the others keep their numbers.
  if (text.starts_with("sep=") && text.size() > 5 && (text[5] == '\r' || text[5] == '\n')) {
    separator = separator.value_or(text[4]);
    text.erase(0, 5);
  }
  TensorFile result;
  if (!separator && is_column_of_spaced_numbers(text, result.notes)) separator = ';';
  if (!separator) {
    separator = choose_separator(text);
    const bool could_be_one_column = separator == ',' && dialect.decimal_mark != '.';
    if (could_be_one_column &&
        (dialect.decimal_mark ? text.find('"') == std::string::npos : is_column_of_decimal_commas(text, result.notes)))
      separator = ' ';
  }
  const std::string extension = extension_of(file->path());
  result.format = separator == '\t' || (separator == ' ' && extension == ".tsv") ? "tsv"
                  : separator != ' ' || extension == ".csv"                      ? "csv"
                                                                                 : "text";
  std::string left_out;
  const bool takes_hashes = has_hash_labels(text, *separator, left_out);
  if (!left_out.empty()) add_caveat(result, Caveat::Kind::left_out, left_out);
  TableReader(*file, text, *separator, takes_hashes, dialect, result).read();
  return result;
}

}  // namespace tensorloupe
