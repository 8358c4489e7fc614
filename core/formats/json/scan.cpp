#include "core/formats/json/scan.h"

#include "core/base/progress.h"
#include "core/formats/json/byte_lists.h"
#include "core/formats/json/fields.h"

namespace tensorloupe {

std::string unquoted(std::string_view token) {
  if (!token.starts_with('"')) return std::string(token);
  // The library checks escapes and UTF-8.
  if (std::ranges::all_of(token, [](char c) { return c >= ' ' && c <= '~' && c != '\\'; }))
    return std::string(token.substr(1, token.size() - 2));
  return parse_json(token).get<std::string>();
}

bool any_member(Cursor& cursor, const std::function<bool(const std::string&)>& visit) {
  for (bool is_first = true; !cursor.accept('}'); is_first = false) {
    if (!is_first) cursor.expect(',');
    if (cursor.peek_token() != '"') cursor.fail_expecting("a key in quotes");
    const std::string key = unquoted(cursor.take_scalar());
    cursor.expect(':');
    if (visit(key)) return true;
  }
  return false;
}

void skip_value(Cursor& cursor) {
  if (cursor.peek_token() != '[' && cursor.peek_token() != '{') {
    cursor.take_scalar();
    return;
  }
  int64_t depth = 0;
  do {
    report_progress(cursor.offset(), cursor.offset() + cursor.bytes_left());
    std::string_view text = cursor.available();
    const size_t before = text.size();
    skip_plain_items(text);
    cursor.skip(static_cast<int64_t>(before - text.size()));
    if (text.empty()) continue;
    if (cursor.peek_token() == '"') {
      cursor.take_scalar();
    } else {
      const char c = cursor.take();
      depth += (c == '[' || c == '{' ? 1 : 0) - (c == ']' || c == '}' ? 1 : 0);
    }
  } while (depth > 0);
}

}  // namespace tensorloupe
