#pragma once

#include <functional>
#include <string>

#include "core/formats/cursor.h"

// Protobuf's wire format, read in place. libprotobuf would load every tensor to list them, and refuses a cut-off file.
namespace tensorloupe::onnx {

enum class Wire : uint8_t { varint = 0, eight_bytes = 1, counted = 2, four_bytes = 5 };

struct Field {
  bool is(uint64_t wanted, Wire wanted_wire) const { return number == wanted && wire == wanted_wire; }

  uint64_t number = 0;
  Wire wire = Wire::varint;
  uint64_t value = 0;  // Unless it is counted.
  Reach bytes;         // Of a counted one. They may reach past the end of a file that is cut short.
};

uint64_t take_varint(Cursor& cursor);
// Leaves the cursor at the start of a counted field's bytes.
Field take_field(Cursor& cursor, int64_t message_end);

class MessageReader {
 public:
  explicit MessageReader(const SharedFile& file) : cursor_(file, 0), size_(file->size()) {}

  // As far as the file goes. `visit` may read other messages.
  void for_each_field(Reach message, const std::function<void(const Field&)>& visit);
  std::string text(const Field& field);
  // Of a repeated field, packed or not.
  void for_each_varint(const Field& field, const std::function<void(uint64_t)>& visit);

  bool met_the_end() const { return met_the_end_; }
  bool is_cut(Reach bytes) const { return bytes.end > size_; }

 private:
  Cursor cursor_;
  int64_t size_;
  bool met_the_end_ = false;
};

}  // namespace tensorloupe::onnx
