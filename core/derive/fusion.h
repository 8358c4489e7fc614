#pragma once

#include "core/derive/term.h"

namespace tensorloupe {

bool fits_one_program(const Chain& chain);
// It lies in memory as its first operand of that shape does.
LazyTensor fused(const Chain& chain, const Shape& shape);

}  // namespace tensorloupe
