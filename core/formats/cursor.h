#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <string_view>

#include "core/formats/format.h"

namespace tensorloupe {

// Steps through a file of any size with a small buffer. The formats' libraries need all of it in memory.
class Cursor {
 public:
  Cursor(SharedFile file, int64_t offset) : file_(std::move(file)), buffer_offset_(offset) {}

  int64_t offset() const { return buffer_offset_ + static_cast<int64_t>(next_); }
  int64_t bytes_left() const { return file_->size() - offset(); }

  // At least one byte; fails at the end of the file.
  std::string_view available() {
    if (next_ == buffer_.size()) refill();
    return {buffer_.data() + next_, buffer_.size() - next_};
  }
  char take() {
    const char byte = available().front();
    ++next_;
    return byte;
  }
  void skip(int64_t count);
  std::string take(int64_t count);
  template <class Number>
  Number take_number(std::endian order = std::endian::little) {
    std::array<char, sizeof(Number)> bytes{};
    for (char& byte : bytes) byte = take();
    if (order == std::endian::big) std::ranges::reverse(bytes);
    return std::bit_cast<Number>(bytes);
  }
  // A count of things that each take at least `least_bytes` of what is left.
  int64_t checked_count(uint64_t count, int64_t least_bytes, std::string_view what) const;
  void seek(int64_t position);

  // The rest are for JSON text, and skip white space first.
  char peek_token() {
    while (is_space(available().front())) ++next_;
    return buffer_[next_];
  }
  bool accept(char token) {
    const bool found = peek_token() == token;
    next_ += found ? 1 : 0;
    return found;
  }
  void expect(char token);
  // A number, a word, or a string with its quotes. Valid until the next call.
  std::string_view take_scalar();
  void expect_end();
  void skip_byte_order_mark();

  [[noreturn]] void fail_expecting(std::string_view what);

 private:
  static bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }
  void refill();
  void check_left(int64_t count) const;

  SharedFile file_;
  std::string buffer_;
  int64_t buffer_offset_;
  size_t next_ = 0;
  std::string scalar_;
};

}  // namespace tensorloupe
