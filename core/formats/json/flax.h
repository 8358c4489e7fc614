#pragma once

#include "core/formats/json/tree.h"

namespace tensorloupe {

// What flax.serialization writes: nested maps whose arrays are MessagePack extensions.
TensorFile read_flax(const JsonTree& tree);

}  // namespace tensorloupe
