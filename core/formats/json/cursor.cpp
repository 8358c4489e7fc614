#include "core/formats/json/cursor.h"

#include <algorithm>

#include "core/base/text.h"

namespace tensorloupe {

void Cursor::check_left(int64_t count) const {
  if (count > bytes_left()) {
    fail("the file ends after {}, inside a value; the download or save may be unfinished",
         counted(file_->size(), "byte"));
  }
}

void Cursor::refill() {
  check_left(1);
  // Starts small, since a file may hold thousands of tiny tensors.
  const int64_t length = std::min(bytes_left(), std::clamp<int64_t>(2 * std::ssize(buffer_), 1 << 12, 1 << 20));
  buffer_offset_ = offset();
  next_ = 0;
  buffer_.resize(length);
  file_->read(buffer_offset_, std::as_writable_bytes(std::span(buffer_)));
}

void Cursor::skip(int64_t count) {
  check_left(count);
  next_ += count;
  if (next_ <= buffer_.size()) return;
  buffer_offset_ = offset();
  next_ = 0;
  buffer_.clear();
}

std::string Cursor::take(int64_t count) {
  check_left(count);
  std::string text;
  while (std::ssize(text) < count) {
    const std::string_view part = available().substr(0, count - text.size());
    text += part;
    next_ += part.size();
  }
  return text;
}

void Cursor::expect(char token) {
  if (!accept(token)) fail_expecting(fmt("'{}'", token));
}

std::string_view Cursor::take_scalar() {
  scalar_.clear();
  if (peek_token() == '"') {
    scalar_ += take();
    for (char c = 0; c != '"';) {
      scalar_ += c = take();
      if (c == '\\') scalar_ += take();
    }
    return scalar_;
  }
  const auto ends_word = [](char c) {
    return c == ',' || c == ']' || c == '}' || c == '[' || c == '{' || c == ':' || is_space(c);
  };
  for (bool ended = false; !ended;) {
    const std::string_view rest = available();
    const auto* end = std::ranges::find_if(rest, ends_word);
    scalar_.append(rest.begin(), end);
    next_ += end - rest.begin();
    ended = end != rest.end();
  }
  if (scalar_.empty()) fail_expecting("a value");
  return scalar_;
}

void Cursor::expect_end() {
  while (bytes_left() > 0 && is_space(available().front())) ++next_;
  if (bytes_left() > 0) fail_expecting("the end of the file");
}

void Cursor::fail_expecting(std::string_view what) {
  fail("expected {} at byte {}, found {}", what, with_commas(offset()), in_quotes(available().substr(0, 16)));
}

}  // namespace tensorloupe
