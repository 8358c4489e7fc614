#pragma once

#include <cstddef>

#include "core/compute/transposition.h"

namespace tensorloupe::cpu {

// For elements of up to 8 bytes.
void transpose(const Transposition& job, int word_bytes, std::byte* to, const std::byte* from);

}  // namespace tensorloupe::cpu
