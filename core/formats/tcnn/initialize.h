#pragma once

#include <cstdint>
#include <vector>

#include "core/formats/tensor_file.h"

namespace tensorloupe::tcnn {

bool has_layers(const TensorFile& file);
// The edits that give every layer and grid level the values that a new Trainer with this seed would.
std::vector<TensorEdit> trainer_initialization(const TensorFile& file, uint64_t seed);
// For the user, if the file has state that those edits leave as it was. Else empty.
std::string stale_state_note(const TensorFile& file);

}  // namespace tensorloupe::tcnn
