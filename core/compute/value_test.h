#pragma once

#include <cmath>
#include <cstdint>

#include "core/base/portable.h"

namespace tensorloupe {

struct ValueTest {
  enum class For : uint8_t { nan, infinity, finite_from };

  TL_PORTABLE bool passes(double value) const {
    if (kind == For::nan) return std::isnan(value);
    return kind == For::infinity ? std::isinf(value) : std::isfinite(value) && fabs(value) >= magnitude;
  }

  For kind = For::nan;
  double magnitude = 0;
};

}  // namespace tensorloupe
