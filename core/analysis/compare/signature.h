#pragma once

#include <vector>

#include "core/analysis/compare/explain.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {

// For reading a few values: a large tensor stays in its file.
Tensor open_to_sample(const LazyTensor& tensor, TensorCache& cache);

// A few values, centred and of length 1. Empty if they are all the same.
class Sample {
 public:
  Sample() = default;
  explicit Sample(std::vector<double> values);
  // The magnitude of their correlation.
  double likeness(const Sample& other) const;

 private:
  std::vector<double> values_;
};

// Enough of a tensor to suggest which others hold its values. An unreadable one is like no other.
struct Signature {
  Signature(const LazyTensor& tensor, TensorCache& cache);
  double likeness(const Signature& other) const;

  std::vector<double> exact;
  Sample scattered, transposed, first_row;
};

// By a sample. They have one shape.
bool lie_in_same_places(const LazyTensor& a, const LazyTensor& b, TensorCache& cache);

inline constexpr double kLeastLikeness = 0.7;

// Whether a comparison of all their values bears that out.
bool is_plainly_related(const Explanation& explanation);

}  // namespace tensorloupe
