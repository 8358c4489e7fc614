#include "core/analysis/compare/change_shape.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/analysis/compare/difference.h"
#include "core/compute/line_sums.h"
#include "core/compute/picking.h"
#include "core/derive/singular_values.h"

namespace tensorloupe {
namespace {

// Spares the passes where the change is everywhere.
bool has_quiet_places(const Tensor& a, const Tensor& b, const PairSums& sums) {
  const std::vector<int64_t> positions = scattered_positions(a.layout.count(), 512);
  const std::vector<double> before = values_at(a, positions);
  const std::vector<double> after = values_at(b, positions);
  // Beside a spike, even unrelated values seem to agree.
  double usual = 0;
  for (const double value : before) usual += std::abs(value) / static_cast<double>(before.size());
  const double most = std::min(sums.largest_error / 100, usual / 10);
  size_t quiet = 0;
  for (size_t i = 0; i < positions.size(); ++i) quiet += std::abs(after[i] - before[i]) <= most ? 1 : 0;
  return 10 * quiet >= positions.size();
}

// The size that the others stay within, if some are far beyond it.
std::optional<double> widest_gap(std::vector<double> sizes, double least_gap) {
  constexpr int64_t kFewLines = 64;
  const int64_t count = std::ssize(sizes);
  std::ranges::sort(sizes, std::greater());
  std::optional<double> rest;
  for (int64_t above = 1; above <= (count <= kFewLines ? count - 1 : count / 2) && sizes[above - 1] > 0; ++above) {
    if (sizes[above - 1] < least_gap * sizes[above]) continue;
    least_gap = sizes[above - 1] / sizes[above];
    rest = sizes[above];
  }
  return rest;
}

std::optional<ChangedLines> lines_that_stand_out(const Tensor& a, const Tensor& change, int axis) {
  constexpr int64_t kTellingLength = 16;
  constexpr double kLeastGap = 6;
  const std::vector<LineSums> lines = sum_lines(change, axis);
  const int64_t length = change.layout.count() / std::ssize(lines);
  std::vector<double> sizes(lines.size());
  std::ranges::transform(lines, sizes.begin(), &LineSums::peak);
  std::optional<double> rest = widest_gap(sizes, length >= kTellingLength ? kLeastGap : 1e6);
  // Under quantizing, spikes have large errors too. A line's usual error against its usual value is steadier.
  if (!rest && length >= 4 * kTellingLength &&
      std::ranges::all_of(lines, [&](const LineSums& line) { return 2 * line.nonzero > length; })) {
    std::ranges::transform(lines, sum_lines(a, axis), sizes.begin(), [](const LineSums& error, const LineSums& value) {
      return value.nonzero == 0 ? 1 : std::exp2(error.level() - value.level());
    });
    rest = widest_gap(sizes, kLeastGap / 2);
  }
  if (!rest) return std::nullopt;
  ChangedLines found{.axis = axis};
  for (size_t line = 0; line < lines.size(); ++line) {
    if (sizes[line] > *rest) found.indices.push_back(static_cast<int64_t>(line));
    if (sizes[line] <= *rest) found.largest_elsewhere = std::max(found.largest_elsewhere, lines[line].peak);
  }
  return found;
}

std::vector<int64_t> some_lines(const Layout& layout, int axis, int64_t most) {
  std::vector<int64_t> offsets = scattered_positions(layout.shape[axis], most);
  std::ranges::sort(offsets);
  for (int64_t& offset : offsets) offset = offset * layout.strides[axis] + (axis == 0 ? layout.offset : 0);
  return offsets;
}

constexpr int64_t kRowsForRank = 512;
constexpr int64_t kColumnsForRank = 256;

std::vector<double> some_of(const Tensor& matrix) {
  const Tensor taken =
      take(matrix, some_lines(matrix.layout, 0, kRowsForRank), some_lines(matrix.layout, 1, kColumnsForRank));
  const Tensor wide = allocate_tensor(Device::cpu, DType::f64, taken.layout.shape);
  copy_tensor(taken, wide);
  return download_values(wide);
}

// Rounding's noise grows with the values. Scaling whole lines evens it out, and keeps the rank.
void even_out(std::vector<double>& values, std::vector<double>& change, int64_t columns) {
  for (const bool by_rows : {true, false}) {
    const auto line_of = [&](size_t i) { return by_rows ? i / columns : i % columns; };
    std::vector<double> sizes(by_rows ? values.size() / columns : columns);
    for (size_t i = 0; i < values.size(); ++i) sizes[line_of(i)] += std::abs(values[i]) + std::abs(change[i]);
    for (size_t i = 0; i < values.size(); ++i) {
      const double size = sizes[line_of(i)] > 0 ? sizes[line_of(i)] : 1;
      values[i] /= size;
      change[i] /= size;
    }
  }
}

double sum_of_squares(std::span<const double> values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

}  // namespace

std::optional<ChangedLines> changed_lines(const Tensor& a, const Tensor& b, const PairSums& sums) {
  if (a.layout.rank() < 2 || !has_quiet_places(a, b, sums)) return std::nullopt;
  std::optional<Tensor> change;
  for (int axis = 0; axis < a.layout.rank(); ++axis) {
    if (a.layout.shape[axis] < 2 || a.layout.shape[axis] > RowSketch::kMostRows) continue;
    if (is_evenly_changed(a, b, sums, axis)) continue;
    if (!change) change = difference(a, b);
    if (std::optional<ChangedLines> found = lines_that_stand_out(a, *change, axis)) return found;
  }
  return std::nullopt;
}

bool is_evenly_changed(const Tensor& a, const Tensor& b, const PairSums& sums, int axis) {
  constexpr int64_t kWorthSparing = int64_t{1} << 20;
  constexpr int64_t kFewestLines = 64;
  constexpr int64_t kSamples = 128;
  if (a.layout.count() < kWorthSparing || a.layout.shape[axis] < kFewestLines ||
      a.layout.count() / a.layout.shape[axis] < kSamples || sums.nonfinite > 0 || sums.differing == 0 ||
      sums.relative_error() > 0.3 || 100 * sums.differing < sums.finite)
    return false;
  const int64_t line = unravel(sums.worst, a.layout.shape)[axis];
  const auto sample = [&](const Tensor& tensor) {
    const Layout layout = sliced(tensor.layout, axis, line, 1);
    return values_at(tensor.with_layout(layout), scattered_positions(layout.count(), kSamples));
  };
  const std::vector<double> before = sample(a);
  std::vector<double> change = sample(b);
  std::ranges::transform(change, before, change.begin(), std::minus());
  // Trained lines differ in size, and a change may follow that or not.
  const double by_size = sum_of_squares(before) * std::pow(sums.relative_error(), 2);
  const double by_count = kSamples * sums.dd / sums.scale / sums.scale / static_cast<double>(sums.finite);
  return sum_of_squares(change) < std::min(4 * std::max(by_size, by_count), sum_of_squares(before) / 4);
}

std::optional<int> rank_of_change(const Tensor& a, const Tensor& b) {
  constexpr double kRounding = 0x1p-8;  // Twice what bf16 gives on average.
  std::vector<double> values = some_of(a);
  std::vector<double> change = some_of(b);
  std::ranges::transform(change, values, change.begin(), std::minus());
  const int64_t columns = std::min(a.layout.shape.back(), kColumnsForRank);
  even_out(values, change, columns);
  // The rounding of a spike would pass for a direction of its own.
  const double usual = std::sqrt(sum_of_squares(change) / static_cast<double>(change.size()));
  for (size_t i = 0; i < change.size(); ++i) {
    if (std::abs(change[i]) > 5 * usual && std::abs(change[i]) < 2 * kRounding * std::abs(values[i])) change[i] = 0;
  }
  const double total = sum_of_squares(change);
  if (!std::isfinite(total) || total == 0) return std::nullopt;

  const std::vector<double> sizes = singular_values(
      external_tensor(Device::cpu, change.data(), DType::f64, Layout::dense({std::ssize(change) / columns, columns})));
  const double least_gap = 1.4 + 24 / static_cast<double>(sizes.size());
  const double rounding = kRounding * kRounding * sum_of_squares(values);
  // The widest gap, among those that leave mere rounding if there are any.
  std::optional<std::tuple<bool, double, int>> best;
  for (size_t rank = 1; rank <= sizes.size() / 2; ++rank) {
    const double gap = sizes[rank - 1] / std::max(sizes[rank], 1e-6 * sizes.front());
    const double left = sum_of_squares(std::span(sizes).subspan(rank));
    if (gap > least_gap && left < std::max(0.01 * total, rounding))
      best = std::max(best, {{left < rounding, gap, static_cast<int>(rank)}});
  }
  return best ? std::optional(std::get<int>(*best)) : std::nullopt;
}

}  // namespace tensorloupe
