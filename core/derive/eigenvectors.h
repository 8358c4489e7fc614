#pragma once

#include <span>

namespace tensorloupe {

// Of the symmetric matrix that `reflections` (see reflections.h) have made tridiagonal, as rows, from the largest
// eigenvalue down. The bands are equally long, and are used up.
void find_eigenvectors(const double* reflections, std::span<double> diagonal, std::span<double> beside, float* vectors);

}  // namespace tensorloupe
