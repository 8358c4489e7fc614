#include "core/analysis/compare/levels.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/compute/picking.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

constexpr int64_t kRun = 16;  // The fewest elements that share a scale in any common format.
constexpr int64_t kMostRuns = 1024;
constexpr int64_t kWorthAGlance = int64_t{1} << 20;

// A tensor as lines along one axis.
struct LevelLines {
  int64_t position(int64_t line, int64_t place) const {
    return (line / stride * length + place) * stride + line % stride;
  }

  int64_t count;
  int64_t length;
  int64_t stride;
};

// Codes that are decoded with the wrong scale still lie on levels. Rounding leaves errors that no factor explains.
bool is_off_by_a_factor(std::span<const double> a, std::span<const double> b) {
  constexpr double kLeastShare = 0.7;
  double aa = 0;
  double ad = 0;
  double dd = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    aa += a[i] * a[i];
    ad += a[i] * (b[i] - a[i]);
    dd += (b[i] - a[i]) * (b[i] - a[i]);
  }
  return std::ssize(a) == kRun && ad / aa * (ad / dd) > kLeastShare && std::ranges::count(b, 0) < kRun / 2;
}

struct Evidence {
  void add_run(std::span<const double> a, std::span<const double> b) {
    double peak = 0;
    double error = 0;
    for (size_t i = 0; i < a.size(); ++i) {
      if (!std::isfinite(a[i]) || !std::isfinite(b[i])) continue;
      peak = std::max(peak, std::abs(a[i]));
      error = std::max(error, std::abs(b[i] - a[i]));
      // Pruning and clamping also merge values, but leave the others as they were.
      kept += b[i] != 0 && b[i] == a[i] ? 1 : 0;
      moved += b[i] != 0 && b[i] != a[i] ? 1 : 0;
      for (size_t j = 0; j < i; ++j) {
        ++pairs;
        ties += b[i] == b[j] && b[i] != 0 && a[i] != a[j] ? 1 : 0;
        old_ties += b[i] == b[j] && b[i] != 0 && a[i] == a[j] ? 1 : 0;
        inversions += (a[i] < a[j] && b[i] > b[j]) || (a[i] > a[j] && b[i] < b[j]) ? 1 : 0;
        disorder += b[i] != b[j] && (a[i] == a[j] || (a[i] < a[j]) != (b[i] < b[j])) ? 1 : 0;
      }
    }
    scaled_runs += is_off_by_a_factor(a, b) ? 1 : 0;
    errors.push_back(error);
    coarseness.push_back(peak > 0 ? error / peak : 0);
  }

  bool shows_levels() const {
    constexpr double kMostDisorder = 0.2;  // About what a change of a third of a step makes.
    return ties >= 3 && ties * 1000 >= pairs && moved > kept && 2 * scaled_runs <= std::ssize(errors) &&
           static_cast<double>(disorder) <= kMostDisorder * static_cast<double>(ties);
  }

  int64_t pairs = 0;
  int64_t ties = 0;
  int64_t old_ties = 0;
  int64_t disorder = 0;
  int64_t inversions = 0;  // Likewise, but not where a has a tie.
  int64_t kept = 0;
  int64_t moved = 0;
  int64_t scaled_runs = 0;
  std::vector<double> errors;      // The largest of each run.
  std::vector<double> coarseness;  // Likewise, as a share of the run's peak.
};

double near_top(std::vector<double> values) {
  std::ranges::sort(values);
  return values[(values.size() - 1) * 9 / 10];
}

Evidence gather_evidence(const Tensor& a, const Tensor& b, const LevelLines& lines, int64_t most_runs = kMostRuns) {
  const int64_t run = std::min(kRun, lines.length);
  const int64_t per_line = lines.length / run;
  const int64_t total = lines.count * per_line;
  std::vector<int64_t> positions;
  for (int64_t number = 0; number < total; number += total / most_runs | 1) {
    for (int64_t i = 0; i < run; ++i)
      positions.push_back(lines.position(number / per_line, number % per_line * run + i));
  }
  const std::vector<double> from_a = values_at(a, positions);
  const std::vector<double> from_b = values_at(b, positions);
  Evidence evidence;
  for (size_t first = 0; first < positions.size(); first += run)
    evidence.add_run(std::span(from_a).subspan(first, run), std::span(from_b).subspan(first, run));
  return evidence;
}

// The runs are only a sample, so damage elsewhere must not pass. A large error is in order beside a large value.
bool explains_worst(const Tensor& a, const Tensor& b, const LevelLines& lines, const Evidence& evidence,
                    int64_t worst) {
  const int64_t place = worst / lines.stride % lines.length;
  std::vector<int64_t> positions{worst};
  for (int64_t i = std::max<int64_t>(place - kLargestBlock, 0); i < std::min(place + kLargestBlock, lines.length); ++i)
    positions.push_back(worst + (i - place) * lines.stride);
  const std::vector<double> nearby = values_at(a, positions);
  const double error = std::abs(values_at(b, std::span(&worst, 1)).front() - nearby.front());
  double peak = 0;
  for (const double value : nearby) peak = std::isfinite(value) ? std::max(peak, std::abs(value)) : peak;
  return error <= 3 * near_top(evidence.errors) || error <= 2 * near_top(evidence.coarseness) * peak;
}

}  // namespace

bool share_codes(const Tensor& a, const Tensor& b) {
  if (a.layout.rank() < 2 || a.layout.shape.back() % kRun != 0) return false;
  const Evidence evidence = gather_evidence(a, b, {a.layout.count() / a.layout.shape.back(), a.layout.shape.back(), 1});
  return 50 * evidence.old_ties > evidence.pairs && 20 * (evidence.ties + evidence.disorder) < evidence.old_ties &&
         evidence.moved > evidence.kept;
}

std::optional<Levels> find_levels(const Tensor& a, const Tensor& b, int64_t worst) {
  const Shape& shape = a.layout.shape;
  const int64_t count = a.layout.count();
  std::vector<LevelLines> directions;
  int64_t stride = 1;
  for (auto size = shape.rbegin(); size != shape.rend(); stride *= *size++) {
    if (*size >= kRun / 4) directions.push_back({count / *size, *size, stride});
  }
  // A convolution's kernels are flattened into rows first.
  if (shape.size() > 2) directions.push_back({shape.front(), count / shape.front(), 1});
  std::optional<Levels> found;
  for (const LevelLines& lines : directions) {
    // Each sample of a large tensor may cost a read, and a few show an ordinary change.
    const Evidence few = count >= kWorthAGlance ? gather_evidence(a, b, lines, kMostRuns / 16) : Evidence();
    if (few.disorder > few.ties + 8) continue;
    const Evidence evidence = gather_evidence(a, b, lines);
    if (!evidence.shows_levels() || !explains_worst(a, b, lines, evidence, worst)) continue;
    // In lines of another length, a run may lie in two blocks.
    found = {evidence.inversions == 0 || lines.length % kRun != 0};
    if (found->keep_order) break;
  }
  return found;
}

}  // namespace tensorloupe
