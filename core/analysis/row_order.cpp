#include "core/analysis/row_order.h"

#include <algorithm>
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
    best->rows.push_back(rotary_row(row, a.rows / best->heads, best->b_interleaves));
  return best;
}

// The rows of b that may have moved, sorted by their first number so that a search can stop early.
class NearestRows {
 public:
  NearestRows(const RowSketch& b, std::vector<int64_t> rows) : b_(b), rows_(std::move(rows)), taken_(rows_.size()) {
    std::ranges::stable_sort(rows_, {}, [&](int64_t row) { return b.row(row).front(); });
  }

  // Its place among them, if a free one is within `limit`.
  std::optional<int64_t> nearest(Row wanted, double limit) const {
    const auto first_of = [&](int64_t row) { return b_.row(row).front(); };
    const int64_t middle = std::ranges::lower_bound(rows_, wanted.front(), {}, first_of) - rows_.begin();
    std::optional<int64_t> best;
    bool goes_on = true;
    for (int64_t reach = 0; std::exchange(goes_on, false); ++reach) {
      for (const int64_t at : {middle + reach, middle - 1 - reach}) {
        if (at < 0 || at >= std::ssize(rows_) || std::pow(first_of(rows_[at]) - wanted.front(), 2) > limit) continue;
        goes_on = true;
        const double distance = taken_[at] ? kInfinity : squared_distance(wanted, b_.row(rows_[at]), limit);
        if (distance == 0) return at;
        if (distance <= limit) std::tie(limit, best) = std::pair(distance, at);
      }
    }
    return best;
  }

  int64_t take(int64_t place) {
    taken_[place] = true;
    return rows_[place];
  }

 private:
  const RowSketch& b_;
  std::vector<int64_t> rows_;
  std::vector<bool> taken_;
};

std::optional<Alignment> any_order(const RowSketch& a, const RowSketch& b) {
  constexpr int64_t kMostRows = 1 << 19;
  if (a.rows > kMostRows) return std::nullopt;
  // Short rows have near neighbours by chance, so only equal ones count.
  constexpr int64_t kTellingWidth = 16;
  const bool allows_noise = a.width >= kTellingWidth;
  std::vector<double> apart(a.rows);
  for (int64_t row = 0; row < a.rows; ++row) apart[row] = squared_distance(a.row(row), b.row(row));
  const double mean = std::accumulate(apart.begin(), apart.end(), 0.0) / static_cast<double>(a.rows);
  if (!std::isfinite(mean)) return std::nullopt;
  const auto moved_beyond = [&](double least) {
    std::vector<int64_t> rows;
    for (int64_t row = 0; row < a.rows; ++row) {
      if (apart[row] > least) rows.push_back(row);
    }
    return rows;
  };
  // A few rows that are clearly out of place must each have a much closer partner, before all are sought.
  const std::vector<int64_t> far = moved_beyond(mean / 2);
  const std::vector<int64_t> moved = moved_beyond(0);
  if (far.size() < 2) return std::nullopt;
  NearestRows candidates(b, moved);
  constexpr size_t kProbes = 4;
  for (size_t probe = 0; probe < kProbes; ++probe) {
    const int64_t row = far[probe * far.size() / kProbes];
    if (!candidates.nearest(a.row(row), allows_noise ? apart[row] / 4 : 0)) return std::nullopt;
  }
  Alignment order{.rows = std::vector<int64_t>(a.rows)};
  std::iota(order.rows.begin(), order.rows.end(), 0);
  for (const int64_t row : moved) {
    report_progress(row, a.rows);
    const std::optional<int64_t> place = candidates.nearest(a.row(row), allows_noise ? kInfinity : 0);
    if (!place) return std::nullopt;
    order.rows[row] = candidates.take(*place);
  }
  return order;
}

}  // namespace

std::vector<Alignment> likely_row_orders(const RowSketch& a, const RowSketch& b) {
  std::vector<Alignment> orders;
  if (a.values.empty()) return orders;
  if (std::optional<Alignment> rotary = rotary_order(a, b)) {
    const bool fits_well = mismatch(a, b, [&](int64_t row) { return rotary->rows[row]; }) < 0.2;
    orders.push_back(std::move(*rotary));
    if (fits_well) return orders;
  }
  if (std::optional<Alignment> any = any_order(a, b)) orders.push_back(std::move(*any));
  return orders;
}

}  // namespace tensorloupe
