#include "core/formats/torch/dtensor.h"

#include <algorithm>

#include "core/base/text.h"

namespace tensorloupe::torch {

const Value* dtensor_state(const Value& value) {
  if (!value.callee_name().starts_with("torch._tensor._rebuild_from_type") || value.argument_count() < 4 ||
      !value.argument(1).text.ends_with(".DTensor"))
    return nullptr;
  // Its slots come after its dict.
  const Value& state = value.argument(3);
  const Value* slots = state.is_sequence() && !state.items.empty() ? state.items.back() : &state;
  return slots->items.size() <= 64 && slots->find("_local_tensor") != nullptr && slots->find("_spec") != nullptr
             ? slots
             : nullptr;
}

Chunking place_of_piece(const Value& state, const Shape& piece) {
  const Value& spec = *state.find("_spec");
  const Value& about = spec.attribute("tensor_meta");
  Chunking result{.whole = about.argument(0).integers(), .place = std::vector<Index>(piece.size())};
  element_count(result.whole);
  const Value& own = spec.attribute("mesh").attribute("_coordinate_on_dim");
  if (!own.is_sequence()) fail("this rank has no part of it");
  const Index coordinates = own.integers();
  const std::vector<Value*>& placements = spec.attribute("placements").items;
  if (result.whole.size() != piece.size() || placements.size() != coordinates.size())
    fail("its mesh does not fit its shape");
  // A strided shard cuts what the later ones have left, as FSDP does after tensor parallelism.
  for (const bool is_strided : {false, true}) {
    for (size_t direction = 0; direction < placements.size(); ++direction) {
      const std::string_view kind = placements[direction]->callee_name();
      if (kind.ends_with(".Replicate") || kind.ends_with("._StridedShard") != is_strided) continue;
      if (!is_strided && !kind.ends_with(".Shard"))
        fail("its placement is {}", in_quotes(kind.substr(kind.rfind('.') + 1)));
      const int64_t axis = placements[direction]->attribute("dim").integer();
      if (axis < 0 || axis >= std::ssize(piece)) fail("it is sharded along axis {}, which it lacks", axis);
      if (is_strided && result.place[axis].empty()) fail("its ranks' rows are interleaved");
      result.place[axis].push_back(coordinates[direction]);
    }
  }
  return result;
}

}  // namespace tensorloupe::torch
