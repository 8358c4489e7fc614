#include "core/picture/plane.h"

#include <cmath>
#include <limits>
#include <ranges>

#include "core/compute/picking.h"
#include "core/compute/summarize.h"

namespace tensorloupe {

LineOrder::LineOrder(std::vector<int64_t> ranked) : line_at(std::move(ranked)), place_of(line_at.size()) {
  for (int64_t place = 0; place < std::ssize(line_at); ++place) place_of[line_at[place]] = place;
}

AxisChoice AxisChoice::usual(const Shape& shape) {
  const auto rank = static_cast<int>(shape.size());
  AxisChoice choice{std::max(rank - 2, -1), rank - 1, false, Index(rank)};
  if (rank <= 2) return choice;
  std::vector<int> long_axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] > 1) long_axes.push_back(axis);
  }
  if (!long_axes.empty()) choice.column_axis = long_axes.back();
  choice.row_axis = long_axes.size() > 1 ? long_axes[long_axes.size() - 2] : choice.column_axis == 0 ? 1 : 0;
  constexpr int64_t kLargestTile = 1024;
  choice.tiled = long_axes.size() > 2 && shape[choice.row_axis] * shape[choice.column_axis] <= kLargestTile;
  return choice;
}

Plane::Plane(const Shape& shape, const AxisChoice& choice) : origin_(shape.size()) {
  if (element_count(shape) == 0) return;
  tile_height_ = choice.row_axis < 0 ? 1 : shape[choice.row_axis];
  tile_width_ = choice.column_axis < 0 ? 1 : shape[choice.column_axis];
  std::vector<int> others;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis == choice.row_axis || axis == choice.column_axis || shape[axis] == 1) continue;
    others.push_back(axis);
    if (!choice.tiled) origin_[axis] = choice.scrub[axis];
  }
  if (choice.tiled && !others.empty()) arrange_tiles(shape, others);
  if (tile_height_ > 1) row_parts_.push_back({choice.row_axis, tile_height_, 1});
  if (tile_width_ > 1) column_parts_.push_back({choice.column_axis, tile_width_, 1});
  rows_ = columns_ = 1;
  for (const Part& part : row_parts_) rows_ *= part.size;
  for (const Part& part : column_parts_) columns_ *= part.size;
}

// Tiles run in index order, like text. The lines break where the picture comes out nearest to a screen's shape; only
// a divisor can split an axis, which leaves no holes and keeps everything strided.
void Plane::arrange_tiles(const Shape& shape, const std::vector<int>& axes) {
  const auto elements = static_cast<double>(element_count(shape));
  double best_cost = std::numeric_limits<double>::infinity();
  size_t best_axis = 0;
  int64_t best_lines = 1;
  auto rows_before = static_cast<double>(tile_height_);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = shape[axes[i]];
    for (int64_t divisor = 1; divisor * divisor <= size; ++divisor) {
      if (size % divisor != 0) continue;
      for (const int64_t lines : {divisor, size / divisor}) {
        const double rows = rows_before * static_cast<double>(lines);
        const double cost = std::abs(std::log(elements / (rows * rows) / 1.25)) + (divisor == 1 ? 0 : 0.8);
        if (cost < best_cost) std::tie(best_cost, best_axis, best_lines) = std::tuple(cost, i, lines);
      }
    }
    rows_before *= static_cast<double>(size);
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = shape[axes[i]];
    const int64_t lines = i < best_axis ? size : i == best_axis ? best_lines : 1;
    if (lines > 1) row_parts_.push_back({axes[i], lines, size / lines});
    if (lines < size) column_parts_.push_back({axes[i], size / lines, 1});
  }
}

Plane Plane::sorted(std::shared_ptr<const LineOrder> row_order, std::shared_ptr<const LineOrder> column_order) const {
  Plane result = *this;
  result.row_order_ = std::move(row_order);
  result.column_order_ = std::move(column_order);
  return result;
}

Index Plane::index_at(PlanePoint point) const {
  if (row_order_) point.row = row_order_->line_at[point.row];
  if (column_order_) point.column = column_order_->line_at[point.column];
  Index index = origin_;
  for (auto [parts, number] : {std::pair(&row_parts_, point.row), std::pair(&column_parts_, point.column)}) {
    for (const Part& part : *parts | std::views::reverse) {
      index[part.axis] += number % part.size * part.step;
      number /= part.size;
    }
  }
  return index;
}

PlanePoint Plane::point_of(const Index& index) const {
  const auto number = [&](const std::vector<Part>& parts, const LineOrder* order) {
    int64_t result = 0;
    for (const Part& part : parts) result = result * part.size + index[part.axis] / part.step % part.size;
    return order != nullptr ? order->place_of[result] : result;
  };
  return {number(row_parts_, row_order_.get()), number(column_parts_, column_order_.get())};
}

std::array<PlanePoint, 2> Plane::corners_of(const Selection& selection) const {
  PlanePoint first = point_of(selection.first);
  PlanePoint last = point_of(selection.last);
  if (row_order_ && first.row != last.row) std::tie(first.row, last.row) = std::pair(0, rows_ - 1);
  if (column_order_ && first.column != last.column) std::tie(first.column, last.column) = std::pair(0, columns_ - 1);
  return {first, last};
}

Selection Plane::box_around(PlanePoint a, PlanePoint b) const {
  Selection box{origin_, origin_};
  const auto cover = [&](const std::vector<Part>& parts, const LineOrder* order, int64_t span, int64_t from,
                         int64_t to) {
    if (order != nullptr)
      std::tie(from, to) = from == to ? std::pair(order->line_at[from], order->line_at[to]) : std::pair(0L, span - 1);
    for (const Part& part : parts) {
      const bool wraps = from / span != to / span;
      span /= part.size;
      box.first[part.axis] += (wraps ? 0 : from / span % part.size) * part.step;
      box.last[part.axis] += (wraps ? part.size - 1 : to / span % part.size) * part.step;
    }
  };
  cover(row_parts_, row_order_.get(), rows_, std::min(a.row, b.row), std::max(a.row, b.row));
  cover(column_parts_, column_order_.get(), columns_, std::min(a.column, b.column), std::max(a.column, b.column));
  return box;
}

// Strides cannot express an order, so the part that is wanted is gathered first.
Tensor Plane::summarize_sorted(const Tensor& tensor, Bins rows, Bins columns, Summary summary) const {
  const auto offsets = [&](const std::vector<Part>& parts, const LineOrder* order, Bins& bins, int64_t start) {
    const int64_t stride = parts.empty() ? 0 : tensor.layout.strides[parts.front().axis];
    std::vector<int64_t> result;
    for (int64_t place = bins.first; place < bins.end; ++place)
      result.push_back(start + stride * (order != nullptr ? order->line_at[place] : place));
    bins.end -= std::exchange(bins.first, 0);
    return result;
  };
  const Tensor gathered = take(tensor, offsets(row_parts_, row_order_.get(), rows, tensor.layout.offset_of(origin_)),
                               offsets(column_parts_, column_order_.get(), columns, 0));
  return tensorloupe::summarize(gathered, 1, rows, columns, summary);
}

Tensor Plane::summarize(const Tensor& tensor, const Bins& rows, const Bins& columns, Summary summary,
                        const OnPartial& on_partial) const {
  if (row_order_ || column_order_) return summarize_sorted(tensor, rows, columns, summary);
  Layout layout{{}, {}, tensor.layout.offset_of(origin_)};
  for (const auto* parts : {&row_parts_, &column_parts_}) {
    for (const Part& part : *parts) {
      layout.shape.push_back(part.size);
      layout.strides.push_back(part.step * tensor.layout.strides[part.axis]);
    }
  }
  return tensorloupe::summarize(tensor.with_layout(layout), static_cast<int>(row_parts_.size()), rows, columns, summary,
                                on_partial);
}

}  // namespace tensorloupe
