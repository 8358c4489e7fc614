#pragma once

#include <vector>

#include "core/picture/plane.h"

// Finding the few things in a zoomed-out picture that must not be overlooked.
namespace tensorloupe {

struct Landmark {
  PlanePoint cell;
  double value;
};

// Lone cells that are NaN, infinite or a spike. One pixel is easy to miss, so these get a ring.
// A kind that is common enough to be seen by its colour is left out.
std::vector<Landmark> find_landmarks(const Tensor& cells);

// The element of one cell that gives it its value: a non-finite one, else the one farthest from zero (or the least or
// greatest, for those summaries).
PlanePoint pinpoint(const Tensor& tensor, const Plane& plane, const Bins& rows, const Bins& columns, Summary summary);

}  // namespace tensorloupe
