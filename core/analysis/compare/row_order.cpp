#include "core/analysis/compare/row_order.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/base/progress.h"
#include "core/tensor/encoding.h"

namespace tensorloupe {
namespace {

using Row = std::span<const double>;

// Gives up once it is past `limit`.
double squared_distance(Row a, Row b, double limit = kInfinity) {
  double sum = 0;
  for (size_t i = 0; i < a.size() && sum <= limit; ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return sum;
}

// Where row `row` of a lies in b.
int64_t rotary_row(int64_t row, int64_t head_size, bool b_interleaves) {
  const int64_t place = row % head_size;
  const int64_t half = head_size / 2;
  return row - place + (b_interleaves ? place % half * 2 + place / half : place % 2 * half + place / 2);
}

// 1 - cos², over some of the rows. It ignores a scale.
template <class RowOf>
double mismatch(const RowSketch& a, const RowSketch& b, const RowOf& row_of) {
  constexpr int64_t kEnoughValues = 1 << 15;
  const int64_t step = a.rows * a.width / kEnoughValues | 1;
  double aa = 0;
  double ab = 0;
  double bb = 0;
  for (int64_t row = 0; row < a.rows; row += step) {
    const Row ours = a.row(row);
    const Row theirs = b.row(row_of(row));
    aa = std::inner_product(ours.begin(), ours.end(), ours.begin(), aa);
    ab = std::inner_product(ours.begin(), ours.end(), theirs.begin(), ab);
    bb = std::inner_product(theirs.begin(), theirs.end(), theirs.begin(), bb);
  }
  return 1 - ab / aa * (ab / bb);
}

std::optional<Alignment> rotary_order(const RowSketch& a, const RowSketch& b) {
  std::optional<Alignment> best;
  double least = 0.8 * mismatch(a, b, [](int64_t row) { return row; });
  for (int64_t size = 4; size <= a.rows; size += 2) {
    if (a.rows % size != 0) continue;
    for (const bool b_interleaves : {true, false}) {
      const double found = mismatch(a, b, [&](int64_t row) { return rotary_row(row, size, b_interleaves); });
      if (!(found < least)) continue;
      least = found;
      best = {.heads = a.rows / size, .b_interleaves = b_interleaves};
    }
  }
  for (int64_t row = 0; best && row < a.rows; ++row)
    best->order.push_back(rotary_row(row, a.rows / best->heads, best->b_interleaves));
  return best;
}

// Between all of q, k and v, and the three for each head in turn. Equal values would hide this from a search.
std::optional<Alignment> fused_order(const RowSketch& a, const RowSketch& b) {
  std::optional<Alignment> best;
  double least = std::min(0.05, 0.1 * mismatch(a, b, [](int64_t row) { return row; }));
  for (int64_t size = 2; 6 * size <= a.rows; ++size) {
    const int64_t heads = a.rows / 3 / size;
    if (3 * heads * size != a.rows) continue;
    for (const auto& [outer, inner] : {std::pair<int64_t, int64_t>(3, heads), {heads, 3}}) {
      const auto row_of = [&](int64_t row) {
        return (row / size % inner * outer + row / size / inner) * size + row % size;
      };
      const double found = mismatch(a, b, row_of);
      if (!(found < least)) continue;
      least = found;
      best.emplace();
      for (int64_t row = 0; row < a.rows; ++row) best->order.push_back(row_of(row));
    }
  }
  return best;
}

// Some rows of b, sorted by their first number so that a search can stop early. Under noise it cannot stop very early,
// so there is a limit to the work.
class NearestRows {
 public:
  struct Found {
    int64_t place;
    double distance;
  };

  NearestRows(const RowSketch& b, std::vector<int64_t> rows) : b_(b), rows_(std::move(rows)) {
    std::ranges::stable_sort(rows_, {}, [&](int64_t row) { return b.row(row).front(); });
    for (const int64_t row : rows_) starts_.push_back(start_of(b.row(row)));
  }

  // The nearest that is not taken, if it is within `limit`.
  std::optional<Found> nearest(Row wanted, double limit) {
    const Start start = start_of(wanted);
    const int64_t middle =
        std::ranges::lower_bound(starts_, start[0], {}, [](const Start& other) { return other[0]; }) - starts_.begin();
    std::optional<Found> best;
    for (const int step : {1, -1}) {
      for (int64_t at = step > 0 ? middle : middle - 1; at >= 0 && at < std::ssize(rows_); at += step) {
        const Start& other = starts_[at];
        double distance = (other[0] - start[0]) * (other[0] - start[0]);
        if (distance > limit || ++visits_ > kMostVisits) break;
        for (size_t i = 1; i < start.size(); ++i) distance += (other[i] - start[i]) * (other[i] - start[i]);
        if (!(distance <= limit)) continue;
        visits_ += std::ssize(wanted) / 2;
        distance = squared_distance(wanted, b_.row(rows_[at]), limit);
        if (distance == 0) return Found{at, 0};
        if (distance <= limit) best = {at, limit = distance};
      }
    }
    return best;
  }

  bool is_worn_out() const { return visits_ > kMostVisits; }

  int64_t take(int64_t place) {
    starts_[place].back() = kNaN;
    return rows_[place];
  }

 private:
  static constexpr int64_t kMostVisits = int64_t{1} << 31;
  using Start = std::array<double, 4>;  // Side by side in memory, these rule out most rows.

  static Start start_of(Row row) {
    Start start{};
    std::copy_n(row.begin(), std::min(row.size(), start.size()), start.begin());
    return start;
  }

  const RowSketch& b_;
  std::vector<int64_t> rows_;
  std::vector<Start> starts_;
  int64_t visits_ = 0;
};

std::optional<Alignment> any_order(const RowSketch& a, const RowSketch& b, bool& gave_up) {
  // Short rows have near neighbours by chance, so only equal ones count.
  constexpr int64_t kTellingWidth = 16;
  const bool allows_noise = a.width >= kTellingWidth;
  std::vector<double> apart(a.rows);
  for (int64_t row = 0; row < a.rows; ++row) apart[row] = squared_distance(a.row(row), b.row(row));
  if (!std::isfinite(std::accumulate(apart.begin(), apart.end(), 0.0))) return std::nullopt;
  std::vector<double> sorted = apart;
  std::ranges::sort(sorted);
  const double median = sorted[sorted.size() / 2];
  const auto apart_by_over = [&](double least) {
    std::vector<int64_t> rows;
    for (int64_t row = 0; row < a.rows; ++row) {
      if (apart[row] > least) rows.push_back(row);
    }
    return rows;
  };

  // Either a few rows stand out from the noise, or most have moved.
  for (const bool few : {true, false}) {
    const std::vector<int64_t> moved = apart_by_over(few ? 10 * median : 0);
    const std::vector<int64_t> far = few ? moved : apart_by_over(median / 2);
    if (far.size() < 2 || (!few && median == 0)) continue;
    NearestRows candidates(b, moved);
    // Some that are out of place must each have a much closer partner, before all are sought.
    constexpr size_t kProbes = 4;
    double noise = 0;
    size_t vague = 0;
    for (size_t probe = 0; probe < kProbes && std::isfinite(noise); ++probe) {
      const int64_t row = far[probe * far.size() / kProbes];
      const auto found = candidates.nearest(a.row(row), allows_noise ? apart[row] / 4 : 0);
      noise = found ? std::max(noise, found->distance) : kInfinity;
      if (!found || found->distance == 0) continue;
      // Where rows are much alike, as logits are, any row has near ones.
      const auto is_as_near = [&](int64_t other) {
        return squared_distance(a.row(row), b.row(other), 2 * found->distance) <= 2 * found->distance;
      };
      vague += std::ranges::count_if(moved, is_as_near) > 2 ? 1 : 0;
    }
    if (!std::isfinite(noise) || 2 * vague > kProbes) continue;
    Alignment found_order{.order = std::vector<int64_t>(a.rows)};
    std::iota(found_order.order.begin(), found_order.order.end(), 0);
    for (const int64_t row : moved) {
      report_progress(row, a.rows);
      auto found = candidates.nearest(a.row(row), 1.5 * noise);
      if (!found && allows_noise) found = candidates.nearest(a.row(row), kInfinity);
      gave_up = candidates.is_worn_out();
      if (!found) return std::nullopt;
      found_order.order[row] = candidates.take(found->place);
    }
    return found_order;
  }
  return std::nullopt;
}

}  // namespace

RowOrders likely_row_orders(const RowSketch& a, const RowSketch& b, bool may_be_rotary) {
  RowOrders orders;
  if (a.values.empty()) return orders;
  if (std::optional<Alignment> fused = fused_order(a, b)) return {{std::move(*fused)}};
  if (std::optional<Alignment> rotary = may_be_rotary ? rotary_order(a, b) : std::nullopt) {
    const bool fits_well = mismatch(a, b, [&](int64_t row) { return rotary->order[row]; }) < 0.2;
    orders.likely.push_back(std::move(*rotary));
    if (fits_well) return orders;
  }
  if (std::optional<Alignment> any = any_order(a, b, orders.gave_up)) orders.likely.push_back(std::move(*any));
  return orders;
}

}  // namespace tensorloupe
