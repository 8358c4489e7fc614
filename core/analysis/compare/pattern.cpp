#include "core/analysis/compare/pattern.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/analysis/compare/wrong_cells.h"
#include "core/analysis/finding.h"
#include "core/base/text.h"
#include "core/compute/memory.h"
#include "core/compute/picking.h"

namespace tensorloupe {
namespace {

constexpr int64_t kLinesToLookAt = 16;
constexpr int64_t kLongestLook = int64_t{1} << 16;

std::optional<Pattern> find_edge(const WrongCells& cells) {
  const int64_t rows = cells.rows;
  const int64_t columns = cells.columns;
  // The first rows cross only the edge on the right, and the first columns only the one below.
  int64_t right = columns;
  for (const auto& [row, column] :
       cells.within({0, std::min(kLinesToLookAt, rows / 4), columns - kLongestLook, columns}))
    right = std::min(right, column);
  if (right == 0) return std::nullopt;
  const auto below = cells.within({rows - kLongestLook, rows, 0, std::min(kLinesToLookAt, (right + 3) / 4)});
  const int64_t bottom = below.empty() ? rows : below.front()[0];
  if (bottom == 0 || (bottom == rows && right == columns)) return std::nullopt;
  const Slab inside = cells.box(0, bottom, 0, right);
  if (cells.count_between(inside.within(cells.a.layout), inside.within(cells.b.layout)) > 0 ||
      !cells.are_telling(cells.a.layout.count() - element_count(inside.shape)))
    return std::nullopt;
  Pattern pattern{Pattern::Kind::edge};
  std::vector<std::string> sides;
  if (bottom < rows) {
    pattern.rows_from = bottom;
    pattern.boxes.push_back(cells.box(bottom, rows, 0, columns));
    sides.push_back(fmt("from row {}", bottom));
  }
  if (right < columns) {
    pattern.columns_from = right;
    pattern.boxes.push_back(cells.box(0, bottom, right, columns));
    sides.push_back(fmt("from {} {}", rows > 1 ? "column" : "index", right));
  }
  const bool is_tiled = (bottom == rows || bottom % 8 == 0) && (right == columns || right % 8 == 0);
  pattern.clause = fmt("changed at its edge, {} on{}", join(sides, " and "),
                       is_tiled && sides.size() > 1 ? ", as when partial tiles are mishandled" : "");
  return pattern;
}

Layout every_nth(Layout layout, int axis, int64_t period, int64_t phase) {
  layout.offset += phase * layout.strides[axis];
  layout.shape[axis] = divide_up(layout.shape[axis] - phase, period);
  layout.strides[axis] *= period;
  return layout;
}

class PeriodSearch {
 public:
  explicit PeriodSearch(const WrongCells& cells) : cells_(cells) {}

  std::optional<Pattern> run() {
    const int rank = cells_.rank;
    const int64_t row = cells_.worst[rank - 2];
    const int64_t column = cells_.worst[rank - 1];
    const int64_t height = std::max<int64_t>(kLinesToLookAt, 2048 / cells_.columns);
    const auto near = cells_.within({row - height, row + height, column - kLongestLook, column + kLongestLook});
    std::array<int64_t, 3> periods{};
    for (const auto& [other_row, other_column] : near) {
      periods[0] = std::gcd(periods[0], other_column - column);
      periods[1] = std::gcd(periods[1], other_row - row);
      periods[2] = std::gcd(periods[2], (other_row - row) * cells_.columns + other_column - column);
    }
    // One row in the patch may be one of a longer period.
    if (periods[1] == 0 && cells_.rows > height) {
      for (const auto& cell : cells_.within({row - kLongestLook, row + kLongestLook, column - 8, column + 8}))
        periods[1] = std::gcd(periods[1], cell[0] - row);
    }
    consider("columns", cells_, rank - 1, periods[0], column);
    consider("rows", cells_, rank - 2, periods[1], row);
    if (periods[2] > 1 && cells_.columns % periods[2] != 0 && cells_.rows > 1) consider_flat(periods[2]);
    return best_;
  }

 private:
  void consider_flat(int64_t period) {
    const auto flat = [](const Tensor& tensor) {
      const Tensor dense = tensor.layout.is_dense(Order::row_major)
                               ? tensor
                               : floats_of(tensor, Slab::all_of(tensor.layout.shape), tensor.device());
      return dense.with_layout({{dense.layout.count()}, {1}, dense.layout.offset});
    };
    WrongCells line = cells_;
    line.a = flat(cells_.a);
    line.b = flat(cells_.b);
    consider("flat", line, 0, period, Layout::dense(cells_.a.layout.shape).offset_of(cells_.worst));
  }

  // Of those that hold every wrong cell, the one with the fewest cells is kept.
  void consider(std::string_view along, const WrongCells& cells, int axis, int64_t period, int64_t index) {
    if (period < 2) return;
    const int64_t phase = index % period;
    const Layout lines = every_nth(cells.a.layout, axis, period, phase);
    // Any two lines are some way apart.
    const int64_t fewest = std::has_single_bit(static_cast<uint64_t>(period)) ? 2 : 3;
    if (lines.shape[axis] < fewest || lines.count() >= fewest_cells_ || !cells_.are_telling(lines.count()) ||
        cells.count_between(lines, every_nth(cells.b.layout, axis, period, phase)) != cells_.total())
      return;
    fewest_cells_ = lines.count();
    const bool is_flat = along == "flat";
    best_ = {.kind = Pattern::Kind::periodic, .along = along, .period = period, .phase = phase};
    best_->clause = fmt("changed in one {} of every {}, from {} on{}",
                        is_flat || cells_.rows == 1 ? "element" : along.substr(0, along.size() - 1), period, phase,
                        is_flat ? ", counting through the rows" : "");
    if (period == 32 || period == 64) best_->clause += fmt(", as when lane {} is at fault", phase);
    const Shape& shape = cells_.a.layout.shape;
    for (int64_t at = phase; at < cells.a.layout.shape[axis] && best_->boxes.size() < Pattern::kMostBoxes;
         at += period) {
      Slab& box =
          best_->boxes.emplace_back(is_flat ? Slab{unravel(at, shape), Shape(shape.size(), 1)} : Slab::all_of(shape));
      if (!is_flat) std::tie(box.origin[axis], box.shape[axis]) = std::pair(at, 1);
    }
  }

  const WrongCells& cells_;
  std::optional<Pattern> best_;
  int64_t fewest_cells_ = INT64_MAX;
};

// With grouped queries, head h reads key head h / (heads / groups). Taking h mod groups is right for only some.
std::string grouping_mistake(const std::vector<int64_t>& wrong, int64_t heads) {
  for (int64_t groups = 2; groups < heads; ++groups) {
    std::vector<int64_t> spoiled;
    for (int64_t head = 0; head < heads && heads % groups == 0; ++head) {
      if (head % groups != head / (heads / groups)) spoiled.push_back(head);
    }
    if (spoiled == wrong)
      return fmt(", as when head h takes key and value head h mod {} instead of h ÷ {}", groups, heads / groups);
  }
  return "";
}

std::optional<Pattern> find_heads(const WrongCells& cells, int axis) {
  constexpr int64_t kMostHeads = 256;
  const Layout& layout = cells.a.layout;
  const int64_t heads = layout.shape[axis];
  if (heads < 2 || heads > kMostHeads) return std::nullopt;
  Pattern pattern{.kind = Pattern::Kind::heads, .axis = axis};
  const std::vector<int64_t> positions = scattered_positions(layout.count() / heads, 16);
  for (int64_t head = 0; head < heads; ++head) {
    const auto sample = [&](const Tensor& tensor) {
      return values_at(tensor.with_layout(sliced(tensor.layout, axis, head, 1)), positions);
    };
    if (!std::ranges::equal(sample(cells.a), sample(cells.b),
                            [&](double x, double y) { return !cells.is_wrong(x, y); }))
      pattern.heads.push_back(head);
  }
  if (pattern.heads.empty() || std::ssize(pattern.heads) == heads ||
      !cells.are_telling(layout.count() / heads * std::ssize(pattern.heads)))
    return std::nullopt;
  int64_t found = 0;
  for (const int64_t head : pattern.heads) {
    found += cells.count_between(sliced(layout, axis, head, 1), sliced(cells.b.layout, axis, head, 1));
    Slab& box = pattern.boxes.emplace_back(Slab::all_of(layout.shape));
    std::tie(box.origin[axis], box.shape[axis]) = std::pair(head, 1);
  }
  if (found != cells.total()) return std::nullopt;
  pattern.clause = fmt("changed in head{} {} of {} (axis {}){}", pattern.heads.size() > 1 ? "s" : "",
                       list_text(pattern.heads), heads, axis, grouping_mistake(pattern.heads, heads));
  return pattern;
}

std::optional<Pattern> find_region(const WrongCells& cells) {
  constexpr int64_t kNarrowestHead = 8;
  const Shape& shape = cells.a.layout.shape;
  const bool may_have_heads = cells.rank >= 3 && cells.columns >= kNarrowestHead;
  std::optional<Pattern> found = find_edge(cells);
  if (!found && may_have_heads) found = find_heads(cells, cells.rank - 3);
  // Batch, token, head, feature.
  if (!found && may_have_heads && cells.rank == 4 && shape[2] <= shape[1]) found = find_heads(cells, 2);
  return found ? found : PeriodSearch(cells).run();
}

Tensor with_two_axes(const Tensor& tensor) {
  Layout layout = tensor.layout;
  if (layout.rank() == 1) layout = {{1, layout.shape[0]}, {0, layout.strides[0]}, layout.offset};
  return tensor.with_layout(layout);
}

}  // namespace

std::string_view Pattern::name() const {
  return std::array{"scattered", "edge", "periodic", "heads", "tiles_moved", "tiles_transposed", "shifted", "pitch"}.at(
      static_cast<size_t>(kind));
}

Pattern find_pattern(const Tensor& a, const Tensor& b, const PairSums& sums, const Tolerance& tolerance) {
  constexpr int64_t kFewestCells = 16;
  constexpr double kRounding = 0x1p-5;  // More than sums in bf16 lose.
  if (a.layout.count() < kFewestCells || sums.beyond_tolerance < 2 || is_complex(a.dtype) || is_complex(b.dtype))
    return {};
  const std::vector<double> sample = values_at(a, scattered_positions(a.layout.count(), 128));
  double usual = 0;
  for (const double value : sample)
    usual += std::isfinite(value) ? std::abs(value) / static_cast<double>(sample.size()) : 0;
  const int64_t worst = sums.telling_position();
  const bool is_gross =
      sums.nonfinite > 0 || sums.largest_error > usual / 4 + kRounding * std::abs(values_at(a, {&worst, 1}).front());
  const bool is_tolerant = tolerance.absolute > 0 || tolerance.relative > 0;

  std::vector<Tolerance> tolerances;
  if (is_tolerant || 2 * sums.differing <= a.layout.count()) tolerances.push_back(tolerance);
  if (is_gross && tolerance.relative < kRounding && tolerance.absolute < kRounding * usual)
    tolerances.push_back({kRounding, kRounding * usual});
  for (const Tolerance& each : tolerances) {
    const WrongCells cells(with_two_axes(a), with_two_axes(b), each, worst);
    std::optional<Pattern> found = is_gross ? find_move(cells, sums) : std::nullopt;
    if (!found) found = find_region(cells);
    if (!found) continue;
    for (Slab& box : found->boxes) {
      if (a.layout.rank() == 1) box = {{box.origin.back()}, {box.shape.back()}};
    }
    return *found;
  }
  return {};
}

}  // namespace tensorloupe
