#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/memory/access.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe {

struct NamedCost {
  std::string name;
  AccessCost cost;
};

// Access patterns, run on real memory. Speeds are in bytes per second, of the bytes that the threads asked for.
struct Bandwidths {
  struct Pattern {
    double measured;
    double modelled;                        // The peak, times the share of the fetched bytes that is used.
    std::optional<double> shared_slowdown;  // In a GPU's shared memory, against 32 words in 32 banks.
  };

  std::string hardware;
  int64_t buffer_bytes;
  int fetch_bytes;  // What the model takes for the least that memory delivers.
  double peak;      // Reading every byte, 16 at a time.
  std::vector<Pattern> patterns;
};

// Repeats each warp's reads through a buffer far larger than the caches, leaving out the lines that it does not touch.
Bandwidths measure_bandwidths(Device device, DType dtype, std::span<const NamedCost> costs);

}  // namespace tensorloupe
