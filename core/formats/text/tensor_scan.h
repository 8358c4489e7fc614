#pragma once

#include "core/formats/cursor.h"
#include "core/formats/text/numbers.h"

namespace tensorloupe {

// Reads one list as a tensor, or finds out why it is none.
class TensorScan {
 public:
  enum class Outcome : uint8_t { tensor, faulty, tensors_of_several_shapes, container };

  explicit TensorScan(Cursor& cursor) : cursor_(cursor) {}

  Outcome run(int depth) { return scan(shape, depth); }

  Shape shape;
  NumberList numbers;
  std::string fault;

 private:
  Outcome scan(Shape& sizes, int depth);
  Outcome compare(const Shape& first, const Shape& later);
  // Empty if all is well.
  std::optional<Outcome> take_number(int64_t& position, bool has_comma);

  Cursor& cursor_;
  std::optional<bool> uses_commas_;
  bool last_is_real_ = false;
};

}  // namespace tensorloupe
