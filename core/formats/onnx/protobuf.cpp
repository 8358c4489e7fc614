#include "core/formats/onnx/protobuf.h"

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/limits.h"

namespace tensorloupe::onnx {

uint64_t take_varint(Cursor& cursor) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(cursor.take());
    number |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return number;
  }
  fail("a number before byte {} is too long", with_commas(cursor.offset()));
}

Field take_field(Cursor& cursor, int64_t message_end) {
  const int64_t start = cursor.offset();
  const uint64_t tag = take_varint(cursor);
  Field field{tag >> 3, static_cast<Wire>(tag & 7)};
  const bool is_known = field.wire <= Wire::counted || field.wire == Wire::four_bytes;
  if (!is_known || field.number == 0) fail("byte {} begins no protobuf field", with_commas(start));
  field.value = field.wire == Wire::eight_bytes  ? cursor.take_number<uint64_t>()
                : field.wire == Wire::four_bytes ? cursor.take_number<uint32_t>()
                                                 : take_varint(cursor);
  const uint64_t length = field.wire == Wire::counted ? field.value : 0;
  if (cursor.offset() > message_end || std::cmp_greater(length, message_end - cursor.offset()))
    fail("the field at byte {} is longer than the message around it", with_commas(start));
  field.bytes = {cursor.offset(), cursor.offset() + static_cast<int64_t>(length)};
  return field;
}

void MessageReader::for_each_field(Reach message, const std::function<void(const Field&)>& visit) {
  // The outermost message has no length: it ends with the file.
  const int64_t end = message.end == kLargestOffset ? size_ : message.end;
  for (int64_t position = message.first; position < end;) {
    Field field;
    try {
      cursor_.seek(position);
      field = take_field(cursor_, message.end);
    } catch (const Error&) {
      if (position < size_ && (cursor_.bytes_left() > 0 || !is_cut(message))) throw;
      met_the_end_ = true;
      return;
    }
    if (field.wire == Wire::counted) report_progress(position, size_);
    met_the_end_ = met_the_end_ || is_cut(field.bytes);
    visit(field);
    position = field.bytes.end;
  }
}

std::string MessageReader::text(const Field& field) {
  cursor_.seek(field.bytes.first);
  return cursor_.take(std::min({field.bytes.length(), cursor_.bytes_left(), kLongestName}));
}

void MessageReader::for_each_varint(const Field& field, const std::function<void(uint64_t)>& visit) {
  if (field.wire != Wire::counted) return visit(field.value);
  if (is_cut(field.bytes)) return;
  for (cursor_.seek(field.bytes.first); cursor_.offset() < field.bytes.end;) visit(take_varint(cursor_));
}

}  // namespace tensorloupe::onnx
