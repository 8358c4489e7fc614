#include "core/formats/text/records.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/limits.h"

namespace tensorloupe {

std::string text_of(const InputFile& file) {
  if (file.size() > kLargestTable)
    fail("a table of {} is too large; the limit is {}", short_bytes(file.size()), short_bytes(kLargestTable));
  std::string bytes = file.read_text(0, file.size());
  if (bytes.starts_with("\uFEFF")) bytes.erase(0, 3);
  if (!is_utf16(bytes)) return bytes;
  // Excel's "Unicode text", and what PowerShell redirects.
  std::u16string units(bytes.size() / 2 - 1, 0);
  for (size_t at = 2; bytes.front() == '\xFE' && at + 1 < bytes.size(); at += 2) std::swap(bytes[at], bytes[at + 1]);
  bytes.copy(reinterpret_cast<char*>(units.data()), 2 * units.size(), 2);
  return from_utf16(units);
}

// A spreadsheet's #N/A and #DIV/0! are cells, and so is a column that is headed "#".
bool Records::at_comment() const {
  if (position_ == text_.size() || text_[position_] != '#') return false;
  const std::string_view rest = text_.substr(position_ + 1);
  for (const char* error : {"N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!"}) {
    if (rest.starts_with(error)) return false;
  }
  if (has_hash_labels_ && !rest.empty() && std::isalnum(static_cast<unsigned char>(rest.front())) != 0) return false;
  return separator_ == ' ' || !rest.starts_with(separator_);
}

void Records::skip_padding() {
  while (!at_line_end() && at_padding()) ++position_;
}

std::string_view Records::skip_line() {
  const size_t start = position_;
  while (!at_line_end()) ++position_;
  const std::string_view rest = text_.substr(start, position_ - start);
  // Python's csv module doubles the carriage return if the file was opened without newline="".
  for (const std::string_view end : {"\r\r\n", "\r\n", "\n", "\r"}) {
    if (!text_.substr(position_).starts_with(end)) continue;
    position_ += end.size();
    break;
  }
  return rest;
}

TableCell Records::take_cell() {
  const size_t start = position_;
  size_t close = std::string_view::npos;
  if (!at_line_end() && text_[start] == '"') {
    close = text_.find('"', start + 1);
    while (close != std::string_view::npos && text_.substr(close).starts_with("\"\""))
      close = text_.find('"', close + 2);
    if (close != std::string_view::npos) position_ = close + 1;
  }
  while (!at_line_end() && text_[position_] != separator_ && (separator_ != ' ' || text_[position_] != '\t')) {
    if (text_[position_] == '#' && position_ > start && text_[position_ - 1] == ' ' &&
        text_.substr(position_).starts_with("# "))
      break;
    ++position_;
  }
  const std::string_view text = trimmed(text_.substr(start, position_ - start));
  const bool is_quoted = close != std::string_view::npos && text.size() == close + 1 - start;
  return {is_quoted ? trimmed(text.substr(1, text.size() - 2)) : text, is_quoted};
}

bool Records::next() {
  follows_blank_line_ = false;
  for (row_start_ = position_, skip_padding(); at_line_end() || at_comment(); row_start_ = position_, skip_padding()) {
    if (position_ == text_.size()) return false;
    const std::string_view comment = skip_line();
    follows_blank_line_ = follows_blank_line_ || comment.empty();
    if (!comment.empty() && std::ssize(comments_) + std::ssize(comment) < kLongestName)
      comments_.append(comments_.empty() ? "" : "\n").append(trimmed(comment.substr(1)));
  }
  cells_.clear();
  for (bool has_more = true; has_more;) {
    if (std::ssize(cells_) > kMostValues) fail("a row has more than {} cells", with_commas(kMostValues));
    cells_.push_back(take_cell());
    has_more = !at_line_end() && text_[position_] != '#';
    if (has_more) ++position_;
    skip_padding();
    if (separator_ == ' ') has_more = !at_line_end() && !at_comment();
  }
  trimmed_row_ = trimmed(text_.substr(row_start_, position_ - row_start_));
  skip_line();
  return true;
}

int64_t Records::line_number() const {
  const std::string_view before = text_.substr(0, row_start_);
  const int64_t feeds = std::ranges::count(before, '\n');
  return 1 + (feeds > 0 ? feeds : std::ranges::count(before, '\r'));
}

}  // namespace tensorloupe
