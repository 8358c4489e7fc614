#pragma once

#include "core/formats/distributed/chunks.h"
#include "core/formats/torch/pickle.h"

namespace tensorloupe::torch {

// The dict with a DTensor's `_local_tensor` and `_spec`. Null for any other value.
const Value* dtensor_state(const Value& value);
// Fails if the ranks' pieces are not boxes of the whole.
Chunking place_of_piece(const Value& state, const Shape& piece);

}  // namespace tensorloupe::torch
