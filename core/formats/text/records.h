#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/system.h"

// From a file's bytes to rows of cells.
namespace tensorloupe {

inline bool is_utf16(std::string_view start) { return start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF"); }
// As UTF-8 if it is UTF-16, and without a byte order mark.
std::string text_of(const InputFile& file);

struct TableCell {
  std::string_view text;  // Without its quotes, or spaces at either end.
  bool is_quoted = false;
};

// Steps through the rows. Blank lines and comments are not rows.
class Records {
 public:
  // A space as the separator stands for any run of spaces and tabs.
  // With `has_hash_labels`, a line such as "#2,0.5" is a row.
  Records(std::string_view text, char separator, bool has_hash_labels = false)
      : text_(text), separator_(separator), has_hash_labels_(has_hash_labels) {}

  bool next();
  const std::vector<TableCell>& cells() const { return cells_; }
  std::string_view row_text() const { return trimmed_row_; }
  // From 1. It counts them, so it is for messages.
  int64_t line_number() const;
  bool is_indented() const { return text_[row_start_] == ' '; }
  size_t position() const { return position_; }
  bool follows_blank_line() const { return follows_blank_line_; }
  const std::string& comments() const { return comments_; }

 private:
  bool at_line_end() const { return position_ == text_.size() || text_[position_] == '\n' || text_[position_] == '\r'; }
  bool at_padding() const { return text_[position_] == ' ' || (text_[position_] == '\t' && separator_ != '\t'); }
  bool at_comment() const;
  void skip_padding();
  std::string_view skip_line();
  TableCell take_cell();

  std::string_view text_;
  char separator_;
  bool has_hash_labels_;
  size_t position_ = 0;
  size_t row_start_ = 0;
  std::string_view trimmed_row_;
  std::vector<TableCell> cells_;
  bool follows_blank_line_ = false;
  std::string comments_;
};

}  // namespace tensorloupe
