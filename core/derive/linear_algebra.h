#pragma once

#include <cstdint>
#include <optional>
#include <span>

// The only code that includes Eigen, which is slow to compile.
namespace tensorloupe {

// Of a row-major matrix: the rank, up to `most`, at which nearly all that is left of it goes at once.
std::optional<int> numerical_rank(std::span<const double> values, int64_t columns, int64_t most);

}  // namespace tensorloupe
