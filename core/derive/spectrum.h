#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/store/lazy_tensor.h"

namespace tensorloupe {

// The power law that WeightWatcher fits to the largest squared singular values.
struct TailFit {
  double alpha;
  int64_t count;  // Of the values in the tail.
};

// Where independent noise would put the singular values (Marchenko and Pastur), at the level that gives their median.
struct NoiseBulk {
  double density(double singular_value) const;  // It integrates to 1.

  double low = 0;
  double high = 0;
};

struct Spectrum {
  explicit Spectrum(const Tensor& matrix);

  int64_t resolved() const;
  int64_t above_bulk() const;
  // For each rank from 0 on, the norm of what the best approximation leaves, as a share of the whole.
  std::vector<double> rests() const;
  std::string sentence() const;

  Shape shape;
  std::vector<double> values;  // Largest first.
  double stable_rank = 0;
  double effective_rank = 0;
  std::optional<TailFit> tail;
  NoiseBulk bulk;
};

struct SpectrumFigure {
  std::string_view key;
  std::string_view name;
  std::string_view description;
  std::optional<double> (*of)(const Spectrum&);
};
std::span<const SpectrumFigure> all_spectrum_figures();

// Without its axes of size 1, and then as the first by all the others. Empty if fewer than two are left.
std::optional<LazyTensor> as_one_matrix(const LazyTensor& tensor);

// The best approximations of one matrix. Each then costs one product.
class LowRank {
 public:
  // `loaded` has the values of `matrix`.
  LowRank(const LazyTensor& matrix, const Tensor& loaded);
  LazyTensor of_rank(int64_t rank) const;

 private:
  LazyTensor left_;
  LazyTensor right_;
};

}  // namespace tensorloupe
