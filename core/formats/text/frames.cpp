#include "core/formats/text/frames.h"

#include <cmath>
#include <deque>
#include <unordered_map>

#include "core/base/text.h"
#include "core/formats/findings.h"
#include "core/formats/json/scan.h"
#include "core/formats/stored_elements.h"
#include "core/formats/text/tensor_scan.h"
#include "core/tensor/encoding.h"

namespace tensorloupe {
namespace {

struct Column {
  std::string name;
  std::vector<double> numbers;  // Up to the last row that has one.
  bool has_numbers = false;
  bool has_text = false;
  std::optional<TensorScan> lists;
  int64_t list_count = 0;
  std::string fault;
};

bool counts_from_zero(const std::vector<std::string>& keys) {
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i] != std::to_string(i)) return false;
  }
  return true;
}

class FrameReader {
 public:
  explicit FrameReader(const SharedFile& file) : file_(file), cursor_(file, 0) { cursor_.skip_byte_order_mark(); }

  std::optional<TensorFile> read() {
    const int64_t start = cursor_.offset();
    const char bracket = cursor_.peek_token();
    try {
      skip_value(cursor_);
    } catch (const Error&) {
      return std::nullopt;
    }
    const bool has_lines = begins_next_line() && cursor_.peek_token() == bracket;
    cursor_.seek(start);
    if (has_lines) {
      do in_context(fmt("record {}", rows_ + 1), [&] { read_record(); });
      while (begins_next_line());
    } else if (!(bracket == '[' ? read_records() : read_by_keys(start))) {
      return std::nullopt;
    }
    cursor_.expect_end();
    finish();
    return result_.tensors.empty() ? std::nullopt : std::optional(std::move(result_));
  }

 private:
  bool begins_next_line() {
    bool has_break = false;
    while (cursor_.bytes_left() > 0 && trimmed(cursor_.available().substr(0, 1)).empty())
      has_break = cursor_.take() == '\n' || has_break;
    return has_break && cursor_.bytes_left() > 0;
  }

  Column& column_named(const std::string& name) {
    const auto [entry, is_new] = numbers_.try_emplace(name, columns_.size());
    if (is_new) {
      check_header_size(name_bytes_ += std::ssize(name));
      check_tensor_count(std::ssize(columns_));
      columns_.push_back({name});
    }
    return columns_[entry->second];
  }

  void read_list(Column& column) {
    const int64_t start = cursor_.offset();
    if (!column.lists) column.lists.emplace(cursor_);
    const Shape before = column.lists->shape;
    const bool is_whole =
        column.fault.empty() && !column.has_text && column.lists->run(1) == TensorScan::Outcome::tensor;
    if (is_whole && (column.list_count++ == 0 || column.lists->shape == before)) return;
    if (column.list_count == 0 && column.lists->numbers.size() == 0) {
      column.has_text = true;
    } else if (column.fault.empty()) {
      column.fault = fmt("in record {}, it is not a list of numbers of the same shape as in the others", rows_ + 1);
    }
    cursor_.seek(start);
    skip_value(cursor_);
  }

  void read_cell(const std::string& name, int64_t row, int depth) {
    check_nesting(depth);
    if (cursor_.accept('{')) {
      any_member(cursor_, [&](const std::string& key) {
        read_cell(nested_name(name, key), row, depth + 1);
        return false;
      });
      return;
    }
    Column& column = column_named(name);
    if (cursor_.peek_token() == '[') return read_list(column);
    const std::string_view token = cursor_.take_scalar();
    const std::optional<TextNumber> number = token.starts_with('"') ? std::nullopt : parse_number(token);
    if (!number && !token.starts_with('"')) fail("{} is not a value", in_quotes(token));
    column.has_text = column.has_text || !number;
    if (!number || token == "null") return;
    ++cells_;
    check_fill(filled_ += std::max<int64_t>(row + 1 - std::ssize(column.numbers), 0));
    column.numbers.resize(std::max<size_t>(column.numbers.size(), row + 1), kNaN);
    column.numbers[row] = number->real;
    column.has_numbers = true;
  }

  // Records that each have keys of their own would make a huge matrix of gaps.
  void check_fill(int64_t cells) const {
    if (cells > kMostValues + 8 * cells_) fail("its records have too few keys in common to be a table");
  }

  void read_record() {
    read_cell("", rows_, 0);
    ++rows_;
  }

  bool read_records() {
    for (cursor_.expect('['); !cursor_.accept(']'); read_record()) {
      if (rows_ > 0) cursor_.expect(',');
      if (cursor_.peek_token() != '{') return false;
    }
    return true;
  }

  // The keys of an object of plain values, or else empty.
  std::vector<std::string> plain_keys() {
    std::vector<std::string> keys;
    const bool is_nested = !cursor_.accept('{') || any_member(cursor_, [&](const std::string& key) {
      if (cursor_.peek_token() == '{' || cursor_.peek_token() == '[' || std::ssize(keys) > kMostValues) return true;
      keys.push_back(key);
      cursor_.take_scalar();
      return false;
    });
    return is_nested ? std::vector<std::string>() : keys;
  }

  void read_column(const std::string& name) {
    int64_t row = 0;
    cursor_.expect('{');
    any_member(cursor_, [&](const std::string&) {
      read_cell(name, row++, 1);
      return false;
    });
    rows_ = row;
  }

  // pandas' orient="columns", "index" and "table", and its Series.
  bool read_by_keys(int64_t start) {
    if (const std::vector<std::string> keys = plain_keys(); !keys.empty()) {
      cursor_.seek(start);
      read_column("");
      return counts_from_zero(keys);
    }
    cursor_.seek(start);
    cursor_.expect('{');
    std::vector<std::string> outer;
    std::vector<std::string> inner;
    const bool is_uneven = any_member(cursor_, [&](const std::string& key) {
      outer.push_back(key);
      check_tensor_count(std::ssize(outer));
      if (outer.size() == 1) inner = plain_keys();
      return inner.empty() || (outer.size() > 1 && plain_keys() != inner);
    });
    cursor_.seek(start);
    cursor_.expect('{');
    if (outer.empty() || (is_uneven && outer.front() != "schema")) return false;
    const bool is_by_rows = counts_from_zero(outer) && !counts_from_zero(inner);
    if (!is_uneven && counts_from_zero(outer) == counts_from_zero(inner))
      result_.notes.emplace_back(
          "the outer keys are read as columns, as pandas writes them; if they are rows, view it with .T");
    return !any_member(cursor_, [&](const std::string& key) {
      if (is_uneven && key == "data") {
        column_named("index").has_text = true;
        return !read_records();
      }
      is_uneven ? skip_value(cursor_) : is_by_rows ? read_record() : read_column(key);
      return false;
    });
  }

  void finish() {
    const std::string stem = file_->path().stem().string();
    std::vector<const Column*> kept;
    std::vector<std::string> names;
    std::vector<std::string> labels;
    for (Column& column : columns_) {
      const std::string& name = column.name.empty() ? stem : column.name;
      if (column.has_text) {
        labels.push_back(in_quotes(name));
      } else if (!column.lists) {
        kept.push_back(&column);
        names.push_back(quoted_item(name));
      } else if (!column.fault.empty() || column.list_count != rows_) {
        skip_tensor(result_, *file_, name, column.fault.empty() ? "not every record has it as a list" : column.fault);
      } else {
        Shape shape = column.lists->shape;
        shape.insert(shape.begin(), rows_);
        result_.tensors.push_back({name, column.lists->numbers.take(shape)});
      }
      if (column.has_text && column.has_numbers && name != "index")
        add_caveat(result_, Caveat::Kind::left_out,
                   fmt("left out {}, which has text among its numbers", in_quotes(name)));
    }
    labels.resize(std::min<size_t>(labels.size(), 20));
    if (!labels.empty()) result_.notes.push_back(fmt("left out {}, as labels", join(labels, ", ")));
    if (std::ranges::any_of(kept, &Column::has_numbers)) {
      add_matrix(stem, kept);
      add_metadata_list(result_, "columns", std::move(names));
    }
    if (result_.tensors.empty() && result_.skipped_tensors > 0)
      fail("no tensors here; {}", result_.caveats.front().text);
    make_names_unique(result_);
    result_.partly_read = file_->path();
  }

  void add_matrix(const std::string& name, const std::vector<const Column*>& kept) {
    const int64_t width = std::ssize(kept);
    check_fill(rows_ * width);
    std::vector<double> values(rows_ * width, kNaN);
    for (int64_t column = 0; column < width; ++column) {
      const std::vector<double>& numbers = kept[column]->numbers;
      for (int64_t row = 0; row < std::min(rows_, std::ssize(numbers)); ++row)
        values[row * width + column] = numbers[row];
    }
    // As a table of one row or column is read.
    const Shape shape = rows_ == 1 || width == 1 ? Shape{rows_ * width} : Shape{rows_, width};
    result_.tensors.push_back({name, parsed_elements(std::move(values), shape, false)});
  }

  SharedFile file_;
  Cursor cursor_;
  TensorFile result_{"json"};
  std::deque<Column> columns_;
  std::unordered_map<std::string, size_t> numbers_;  // Of the columns, by name.
  int64_t rows_ = 0;
  int64_t cells_ = 0;
  int64_t filled_ = 0;
  int64_t name_bytes_ = 0;
};

}  // namespace

std::optional<TensorFile> read_frame(const SharedFile& file) { return FrameReader(file).read(); }

}  // namespace tensorloupe
