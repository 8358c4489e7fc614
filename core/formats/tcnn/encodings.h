#pragma once

#include <vector>

#include "core/formats/json/fields.h"

namespace tensorloupe::tcnn {

inline constexpr int64_t kMostDims = int64_t{1} << 20;

struct Grid {
  int64_t features;
  std::vector<int64_t> level_entries;
};

// What an input encoding means for the parameters.
struct InputEncoding {
  static InputEncoding of(const Json& config, int64_t dims);
  // As the network after it sees it.
  int64_t padded_width(int64_t network_alignment) const;

  int64_t width = 0;
  int64_t alignment = 1;
  std::vector<Grid> grids;  // No other encoding has parameters.
};

int64_t round_up(int64_t number, int64_t multiple);
bool is_grid(const Json& config);
int64_t grid_levels(const Json& config);

}  // namespace tensorloupe::tcnn
