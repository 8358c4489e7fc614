#pragma once

#include <cstdint>
#include <span>
#include <vector>

// The only code that includes Eigen, which is slow to compile.
namespace tensorloupe {

// Of a row-major matrix, largest first. They come from its Gram matrix, so those under 1e-7 of the first are noise.
std::vector<double> singular_values(std::span<const double> values, int64_t columns);

}  // namespace tensorloupe
