// A sample of the values suggests arrangements, and all of them decide.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/analysis/compare/alignment.h"
#include "core/analysis/compare/change_shape.h"
#include "core/analysis/compare/row_order.h"
#include "core/compute/picking.h"
#include "core/compute/streaming.h"

namespace tensorloupe {
namespace {

constexpr int kHighestRank = 5;

// The orders of b's axes that give a's shape. An empty one leaves them alone. Axes of size 1 move nothing.
std::vector<std::vector<int>> axis_orders(const Layout& a, const Layout& b) {
  constexpr size_t kMostOrders = 24;
  std::vector<std::vector<int>> orders;
  if (a.shape == b.shape) orders.emplace_back();
  if (a.rank() != b.rank() || a.rank() > kHighestRank) return orders;
  const auto long_axes = [&](std::vector<int> axes) {
    std::erase_if(axes, [&](int axis) { return b.shape[axis] == 1; });
    return axes;
  };
  std::vector<int> axes(b.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::vector<std::vector<int>> seen;
  if (a.shape == b.shape) seen.push_back(long_axes(axes));
  while (std::ranges::next_permutation(axes).found && orders.size() < kMostOrders) {
    if (b.permuted(axes).shape != a.shape || std::ranges::count(seen, long_axes(axes)) > 0) continue;
    seen.push_back(long_axes(axes));
    orders.push_back(axes);
  }
  return orders;
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// The simplest first.
std::vector<Alignment> views_to_try(const Layout& a, const Layout& b) {
  using enum Alignment::Reshaping;
  const std::vector<std::vector<int>> orders = axis_orders(a, b);
  std::vector<Alignment> found;
  for (unsigned set = 0; set < (a.rank() > kHighestRank ? 1U : 1U << a.rank()); ++set) {
    std::vector<int> flips;
    for (int axis = 0; axis < a.rank() && axis < kHighestRank; ++axis) {
      if ((set >> axis & 1U) != 0 && a.shape[axis] > 1) flips.push_back(axis);
    }
    if (std::ssize(flips) != std::popcount(set)) continue;
    for (const std::vector<int>& axes : orders) {
      if (!axes.empty() || !flips.empty()) found.push_back(Alignment::turning(b.shape, axes, flips));
    }
    if (set == 0 && a.shape != b.shape) found.push_back(Alignment::reshaping(a.shape, b.shape, plain));
  }
  // Under a shape that reads the same backwards, that is a transposition.
  if (a.shape == b.shape && a.shape != Shape(a.shape.rbegin(), a.shape.rend())) {
    for (const auto how : {b_is_column_major, a_is_column_major})
      found.push_back(Alignment::reshaping(a.shape, b.shape, how));
  }
  return found;
}

// Few values may match by chance, so they must match more closely.
bool is_clearly_better(const PairSums& candidate, double unexplained_so_far) {
  constexpr int64_t kFewestForNoise = 16;
  if (candidate.differing == 0) return true;
  if (candidate.finite < kFewestForNoise && !(candidate.relative_error() < 0.01)) return false;
  const double share = std::clamp(1 - 6 / std::sqrt(static_cast<double>(candidate.finite)), 1e-3, 0.75);
  return unexplained_so_far > 1e-12 && unexplained_share(candidate) < share * unexplained_so_far;
}

// Each of those has been seen to match, however little they add to the whole.
bool moves_few(const Alignment& alignment) {
  return !alignment.order.empty() && alignment.heads == 0 && 2 * alignment.moved() < std::ssize(alignment.order);
}

class AlignmentSearch {
 public:
  AlignmentSearch(const Tensor& a, const Tensor& b, const std::optional<PairSums>& plain, const Tolerance& tolerance)
      : a_(a), b_(b), tolerance_(tolerance), positions_(scattered_positions(a.layout.count(), kSamples)) {
    if (plain) best_ = {{}, b, *plain};
    if (!plain && without_ones(a.layout.shape) == without_ones(b.layout.shape) && a.layout.rank() != b.layout.rank()) {
      const Alignment squeezing = Alignment::reshaping(a.layout.shape, b.layout.shape, Alignment::Reshaping::plain);
      const Tensor arranged = b_arranged_as_a(b, squeezing);
      best_ = {squeezing, arranged, sum_pair(a, arranged, tolerance)};
    }
    sample_ = values_at(a, positions_);
  }

  std::optional<Aligned> run() && {
    try_other_type();
    constexpr int64_t kTooManyForChance = int64_t{1} << 20;
    if (!is_settled() && (a_.layout.count() < kTooManyForChance || unexplained() > 0.1)) try_views();
    if (is_settled() || is_complex(a_.dtype) || is_complex(b_.dtype) || a_.layout.rank() > kHighestRank) return best_;
    std::vector<Alignment> starts;
    for (const std::vector<int>& axes : axis_orders(a_.layout, b_.layout))
      starts.push_back(Alignment::turning(b_.layout.shape, axes, {}));
    if (unexplained() < 0.5) starts = {best_->alignment};
    for (int axis = 0; axis < a_.layout.rank(); ++axis) {
      if (is_settled() || a_.layout.shape[axis] < 2 || (best_ && is_evenly_changed(a_, best_->b, best_->sums, axis)))
        continue;
      a_ = quick_to_read(a_);
      b_ = quick_to_read(b_);
      try_orders(axis, starts);
      if (best_ && !best_->alignment.order.empty()) break;
    }
    return best_;
  }

 private:
  static constexpr int64_t kSamples = 512;

  double unexplained() const { return best_ ? unexplained_share(best_->sums) : 1; }
  bool is_settled() const {
    return best_ && (best_->sums.differing == 0 || (unexplained() < 1e-12 && best_->sums.nonfinite == 0));
  }

  PairSums sample_against(const Tensor& b, const Alignment& alignment) const {
    std::vector<int64_t> positions = positions_;
    if (alignment.views) {
      const std::vector<Layout> chain = alignment.views->to_a.resolve(Layout::dense(b.layout.shape));
      for (auto layout = chain.rbegin(); layout != chain.rend(); ++layout) {
        for (int64_t& position : positions) position = layout->offset_of(unravel(position, layout->shape));
      }
    }
    const std::vector<double> values = values_at(b, positions);
    PairSums sums;
    for (size_t i = 0; i < values.size(); ++i) sums.add(sample_[i], values[i], {}, [] { return int64_t{0}; });
    return sums;
  }

  void consider(Alignment alignment) {
    const Tensor arranged = b_arranged_as_a(b_, alignment);
    const PairSums sums = sum_pair(a_, arranged, tolerance_);
    const double so_far = unexplained();
    if (is_clearly_better(sums, so_far) || (moves_few(alignment) && unexplained_share(sums) < so_far && so_far < 0.5))
      best_ = {std::move(alignment), arranged, sums};
  }

  void try_other_type() {
    if (a_.layout.shape != b_.layout.shape || a_.dtype == b_.dtype || is_block_type(a_.dtype) ||
        is_block_type(b_.dtype) || info(a_.dtype).encoding.bits != info(b_.dtype).encoding.bits)
      return;
    const Tensor relabelled{b_.storage, a_.dtype, b_.layout};
    if (sample_against(relabelled, {}).differing > 0) return;
    if (const PairSums sums = sum_pair(a_, relabelled); sums.differing == 0)
      best_ = {{.mislabelled = Alignment::Types{a_.dtype, b_.dtype}}, relabelled, sums};
  }

  void try_views() {
    std::vector<Alignment> views = views_to_try(a_.layout, b_.layout);
    const PairSums as_it_lies = sample_against(b_, {});
    // A sample of sparse or extreme values tells nothing.
    const bool is_blind = is_constant(as_it_lies) || !std::isfinite(as_it_lies.aa + as_it_lies.bb) ||
                          std::ranges::count(sample_, 0) * 16 > 15 * std::ssize(sample_);
    const double to_beat = best_ ? 0.9 * unexplained_share(as_it_lies) : 0.9;
    std::vector<std::pair<double, size_t>> likely;
    for (size_t i = 0; i < views.size(); ++i) {
      const double share = is_blind ? 0 : unexplained_share(sample_against(b_, views[i]));
      if (is_blind ? views[i].flips.empty() : share <= to_beat) likely.emplace_back(share, i);
    }
    std::ranges::sort(likely);
    likely.resize(std::min<size_t>(likely.size(), is_blind ? 6 : 2));
    for (const auto& [share, i] : likely) {
      if (!is_settled()) consider(views[i]);
    }
    // A constant has no variance to explain.
    if (!best_ && is_constant(as_it_lies) && !views.empty()) {
      const Tensor arranged = b_arranged_as_a(b_, views.front());
      if (const PairSums sums = sum_pair(a_, arranged, tolerance_); is_constant(sums))
        best_ = {views.front(), arranged, sums};
    }
  }

  void try_orders(int axis, const std::vector<Alignment>& starts) {
    constexpr int64_t kMostSampledLines = int64_t{1} << 16;
    const bool are_rows = axis == 0 && a_.layout.rank() <= 2;
    if (starts.empty()) return;
    if (a_.layout.shape[axis] > (are_rows ? RowSketch::kMostRows : kMostSampledLines)) {
      if (best_) best_->may_be_permuted = true;
      return;
    }
    // Folding reads every value, which only a small or a sparse matrix repays.
    constexpr int64_t kWorthSampling = int64_t{1} << 18;
    const bool folds = are_rows && (a_.layout.count() < kWorthSampling || a_.layout.shape[axis] > kMostSampledLines ||
                                    2 * std::ranges::count(sample_, 0) > std::ssize(sample_) ||
                                    is_streamed(a_.storage) || is_streamed(b_.storage));
    const auto sketch_of = [&](const Tensor& tensor) { return folds ? RowSketch(tensor) : RowSketch(tensor, axis); };
    const RowSketch ours = sketch_of(a_);
    for (const Alignment& start : starts) {
      const RowOrders found = likely_row_orders(ours, sketch_of(b_arranged_as_a(b_, start)), are_rows);
      if (best_ && found.gave_up) best_->may_be_permuted = true;
      for (const Alignment& order : found.likely) {
        if (is_settled()) return;
        Alignment candidate = start;
        candidate.axis = axis;
        candidate.order = order.order;
        candidate.heads = order.heads;
        candidate.b_interleaves = order.b_interleaves;
        consider(std::move(candidate));
      }
    }
  }

  Tensor a_;
  Tensor b_;
  Tolerance tolerance_;
  std::vector<int64_t> positions_;
  std::vector<double> sample_;
  std::optional<Aligned> best_;
};

}  // namespace

std::optional<Aligned> align(const Tensor& a, const Tensor& b, const std::optional<PairSums>& plain,
                             const Tolerance& tolerance) {
  if (a.layout.count() != b.layout.count() || a.layout.count() == 0)
    return plain ? std::optional(Aligned{{}, b, *plain}) : std::nullopt;
  return AlignmentSearch(a, b, plain, tolerance).run();
}

}  // namespace tensorloupe
