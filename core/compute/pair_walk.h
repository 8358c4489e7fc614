#pragma once

#include "core/compute/pair_sums.h"
#include "core/compute/walk.h"

namespace tensorloupe {

// A call of sum_pair() as kernels run it: in the order of a's memory.
struct PairWalk {
  IndexedWalk a;
  Walk b;
  Tolerance tolerance;
  double scale;
};

}  // namespace tensorloupe
