#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/formats/json/fields.h"
#include "tensorloupe/initializer.h"

// How a config lays out tiny-cuda-nn's flat parameters. Each lies row-major after the one before.
namespace tensorloupe::tcnn {

struct Part {
  bool operator==(const Part&) const = default;

  std::string name;
  Shape shape;
  Init initializer = Init::xavier;  // Of a matrix.
  int64_t grid_size = 0;            // Of a level: the parameters in its whole grid, and those before it.
  int64_t grid_offset = 0;
};

struct Network {
  int64_t parameter_count() const;

  std::vector<Part> parts;
  std::vector<std::string> assumptions;  // For the user.
};

struct Dims {
  std::optional<int64_t> input;
  std::optional<int64_t> output;
};

// The network that has `count` parameters, or an error with both counts. Dims that are left out are worked out.
Network fit_network(const Json& config, Dims dims, int64_t count);
// Likewise for instant-ngp, whose `snapshot` settles the dims.
Network fit_snapshot(const Json& config, const Json& snapshot, int64_t count);

// Where a part comes in the blob, from its name alone. Empty if no network has such a part.
std::optional<int> place_in_blob(std::string_view name);

}  // namespace tensorloupe::tcnn
