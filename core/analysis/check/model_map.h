#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/analysis/check/check.h"

namespace tensorloupe {

struct MapStatistic {
  std::string_view name;
  std::string_view description;
  double (*of)(const Statistics&);
};
std::span<const MapStatistic> all_map_statistics();

// One figure of every tensor, by role and layer.
struct ModelMap {
  struct Cell {
    size_t tensor;
    size_t column;  // Into `layers`. One past the last is for the tensors outside them.
    double value;
    double ratio;  // To the median of its role. NaN if that says nothing.
  };
  struct Role {
    std::string name;
    std::vector<Cell> cells;
  };

  // A tensor without a value is left out.
  ModelMap(std::span<const NamedTensor> tensors, std::span<const std::optional<double>> values);

  std::vector<int64_t> layers;
  std::vector<Role> roles;  // Those in layers first.
};

}  // namespace tensorloupe
