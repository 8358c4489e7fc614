#include "core/formats/cursor.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/limits.h"

namespace tensorloupe {

namespace {

void check_length(const std::string& scalar) {
  if (std::ssize(scalar) > kLargestHeader) fail("one value is longer than {}", counted(kLargestHeader, "byte"));
}

}  // namespace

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
  seek(offset() + count);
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

int64_t Cursor::checked_count(uint64_t count, int64_t least_bytes, std::string_view what) const {
  if (count > static_cast<uint64_t>(bytes_left() / least_bytes)) {
    fail("{} is {}, but only {} follow; the download or save may be unfinished", what, count,
         counted(bytes_left(), "byte"));
  }
  return static_cast<int64_t>(count);
}

void Cursor::seek(int64_t position) {
  file_->check_range(position, 0);
  if (position < buffer_offset_ || position > buffer_offset_ + std::ssize(buffer_)) {
    buffer_offset_ = position;
    buffer_.clear();
  }
  next_ = position - buffer_offset_;
}

void Cursor::skip_byte_order_mark() {
  if (bytes_left() > 0 && available().starts_with("\uFEFF")) next_ += 3;
}

void Cursor::expect(char token) {
  if (!accept(token)) fail_expecting(fmt("'{}'", token));
}

std::string_view Cursor::take_scalar() {
  scalar_.clear();
  if (peek_token() == '"') {
    scalar_ += take();
    for (char c = 0; c != '"';) {
      const std::string_view rest = available();
      const auto* stop = std::ranges::find_if(rest, [](char next) { return next == '"' || next == '\\'; });
      scalar_.append(rest.begin(), stop);
      next_ += stop - rest.begin();
      scalar_ += c = take();
      check_length(scalar_);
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
    check_length(scalar_);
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
