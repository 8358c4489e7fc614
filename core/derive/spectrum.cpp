#include "core/derive/spectrum.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/base/text.h"
#include "core/compute/picking.h"
#include "core/derive/singular_values.h"
#include "core/store/products.h"

namespace tensorloupe {
namespace {

// Each value is tried as the start of the tail, and the one with the least Kolmogorov-Smirnov distance is kept.
std::optional<TailFit> fit_tail(std::span<const double> values) {
  constexpr double kLeastSquare = 1e-5;
  std::vector<double> logarithms;
  for (const double value : values) {
    if (value * value > kLeastSquare) logarithms.push_back(2 * std::log(value));
  }
  std::vector<double> alphas(logarithms.size());
  double sum = 0;
  for (size_t last = 0; last < logarithms.size(); ++last) {
    sum += logarithms[last] - logarithms.front();
    const auto count = static_cast<double>(last + 1);
    alphas[last] = 1 + count / (sum - count * (logarithms[last] - logarithms.front()));
  }
  std::optional<TailFit> best;
  double least = 1;
  for (int64_t count = 2; count <= std::ssize(logarithms); ++count) {
    const double alpha = alphas[count - 1];
    if (!std::isfinite(alpha) || alpha <= 1) continue;
    // In a scattered order, a poor fit shows after a few values.
    constexpr int64_t kPrime = 1'000'003;
    double distance = 0;
    for (int64_t seen = 0; seen < count && distance <= least; ++seen) {
      const int64_t i = seen * kPrime % count;
      const double due_above = std::exp((1 - alpha) * (logarithms[i] - logarithms[count - 1]));
      distance = std::max(distance, std::abs(due_above - static_cast<double>(i + 1) / static_cast<double>(count)));
    }
    if (distance > least) continue;
    least = distance;
    best = {alpha, count};
  }
  return best;
}

NoiseBulk bulk_of(std::span<const double> values, const Shape& shape) {
  const double spread = std::sqrt(static_cast<double>(values.size()) / static_cast<double>(std::ranges::max(shape)));
  const NoiseBulk unit{1 - spread, 1 + spread};
  constexpr int kSteps = 4000;
  const double step = (unit.high - unit.low) / kSteps;
  double median = unit.low;
  double below = 0;
  for (int taken = 0; taken < kSteps && below < 0.5; ++taken) {
    below += step * unit.density(median + step / 2);
    median += step;
  }
  const double level = (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2 / median;
  return {unit.low * level, unit.high * level};
}

constexpr auto kFigures = std::to_array<SpectrumFigure>({
    {"stable_rank", "Stable rank", "Σσ² / σ₁². It is low where one direction dominates.",
     [](const Spectrum& s) { return std::optional(s.stable_rank); }},
    {"effective_rank", "Effective rank", "The exponential of the entropy of σ / Σσ. It falls when a layer collapses.",
     [](const Spectrum& s) { return std::optional(s.effective_rank); }},
    {"alpha", "Alpha", "WeightWatcher's α: the exponent of the tail of σ². Well-trained layers mostly have 2 to 6.",
     [](const Spectrum& s) { return s.tail ? std::optional(s.tail->alpha) : std::nullopt; }},
});

}  // namespace

double NoiseBulk::density(double singular_value) const {
  if (singular_value <= low || singular_value >= high) return 0;
  const double x = singular_value / high;
  const double least = low / high;
  return 4 * std::sqrt((1 - x * x) * (x * x - least * least)) /
         (std::numbers::pi * x * (1 - least) * (1 - least) * high);
}

Spectrum::Spectrum(const Tensor& matrix) : shape(matrix.layout.shape), values(singular_values(matrix)) {
  if (resolved() == 0) return;
  double sum = 0;
  double weighted_logarithms = 0;
  for (const double value : std::span(values).first(resolved())) {
    const double share = value / values.front();
    stable_rank += share * share;
    sum += share;
    weighted_logarithms += share * std::log(share);
  }
  effective_rank = sum * std::exp(-weighted_logarithms / sum);
  tail = fit_tail(values);
  bulk = bulk_of(values, shape);
}

int64_t Spectrum::resolved() const { return std::ranges::find(values, 0.0) - values.begin(); }

int64_t Spectrum::above_bulk() const {
  // The largest value of pure noise strays past the edge by this much (Tracy and Widom).
  const double edge = bulk.high * (1 + 1.5 * std::pow(static_cast<double>(values.size()), -2.0 / 3));
  return std::ranges::count_if(values, [edge](double value) { return value > edge; });
}

std::vector<double> Spectrum::rests() const {
  std::vector<double> shares(values.size() + 1);
  double sum = 0;
  for (int64_t rank = resolved(); rank-- > 0;) {
    sum += std::pow(values[rank] / values.front(), 2);
    shares[rank] = std::sqrt(sum / stable_rank);
  }
  return shares;
}

std::string Spectrum::sentence() const {
  if (resolved() == 0) return "It is all zeros.";
  const std::vector<double> left = rests();
  const auto rank_leaving = [&](double share) {
    return with_commas(std::ranges::find_if(left, [share](double rest) { return rest <= share; }) - left.begin());
  };
  const std::string all = with_commas(std::ssize(values));
  // A cliff, below which there is only the rounding of the stored type.
  for (size_t rank = 1; rank + std::max<size_t>(values.size() / 50, 1) <= values.size(); ++rank) {
    if (std::max(values[rank], kLeastResolved * values.front()) < values[rank - 1] / 30 && left[rank] < 0.01 &&
        (values[rank] == 0 || rank <= values.size() * 3 / 4))
      return fmt("It has rank {} of {}{}.", with_commas(static_cast<int64_t>(rank)), all,
                 values[rank] == 0 ? "" : fmt(", but for {}% of its norm", short_real(100 * left[rank], 2)));
  }
  const std::string energy = fmt("rank {} of {} holds 90% of its energy", rank_leaving(std::sqrt(0.1)), all);
  if (resolved() < std::ssize(values))
    return fmt("Its values fall past {} of the largest, where they are not resolved, and {}.",
               short_real(kLeastResolved), energy);
  if (values.size() > 1 && values.back() > 0.99 * values.front())
    return "Its singular values are all alike, as an orthogonal matrix's.";
  if (above_bulk() == 0) return fmt("No direction stands out from noise, and {}.", energy);
  return fmt("{} stand{} out from noise, and {}.", counted(above_bulk(), "direction"), above_bulk() == 1 ? "s" : "",
             energy);
}

std::span<const SpectrumFigure> all_spectrum_figures() { return kFigures; }

std::optional<LazyTensor> as_one_matrix(const LazyTensor& tensor) {
  Shape sizes = tensor.layout.shape;
  std::erase(sizes, 1);
  if (sizes.size() < 2 || tensor.layout.count() == 0) return std::nullopt;
  return apply_view(tensor, View(tensor.layout.shape).reshape({sizes.front(), -1}));
}

LowRank::LowRank(const LazyTensor& matrix, const Tensor& loaded) {
  const Tensor vectors = singular_vectors(loaded);
  const LazyTensor rows{LazyStorage::held(vectors.storage), vectors.dtype, vectors.layout};
  const LazyTensor columns{rows.storage, rows.dtype, rows.layout.transposed()};
  const bool is_tall = matrix.layout.shape[1] == vectors.layout.shape[0];
  const DType dtype = real_type_for(matrix.dtype);
  left_ = is_tall ? lazy_product(matrix, columns, 1, dtype) : columns;
  right_ = is_tall ? rows : lazy_product(rows, matrix, 1, dtype);
}

LazyTensor LowRank::of_rank(int64_t rank) const {
  return lazy_product({left_.storage, left_.dtype, sliced(left_.layout, 1, 0, rank)},
                      {right_.storage, right_.dtype, sliced(right_.layout, 0, 0, rank)}, 1,
                      left_.dtype == DType::f64 ? DType::f64 : right_.dtype);
}

}  // namespace tensorloupe
