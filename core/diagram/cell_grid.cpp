#include <ranges>

#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/diagram/cells.h"

namespace tensorloupe {
namespace {

constexpr float kRulerHeight = 16;
constexpr float kCaptionHeight = 18;
constexpr float kSliceGap = 12;
constexpr float kTallestCell = 58;
constexpr float kSmallestCell = 5;
constexpr float kSmallestLabelledCell = 14;

int64_t size_along(const Shape& shape, int axis) { return axis < 0 ? 1 : shape[axis]; }
int64_t place_along(const Index& index, int axis) { return axis < 0 ? 0 : index[axis]; }

}  // namespace

bool is_small_enough_to_show(const Shape& shape, const AxisChoice& axes) {
  constexpr int64_t kLongest = 64;
  const int64_t rows = size_along(shape, axes.row_axis);
  const int64_t columns = size_along(shape, axes.column_axis);
  return std::max(rows, columns) <= kLongest && element_count(shape) <= std::min(kLongest, rows * columns) * kLongest;
}

CellGrid::CellGrid(const Shape& shape, const AxisChoice& axes, const Rect& area, const Index& anchor, int window,
                   bool starts_at_anchor)
    : row_axis_(axes.row_axis),
      column_axis_(axes.column_axis),
      rows_(size_along(shape, row_axis_)),
      columns_(size_along(shape, column_axis_)) {
  if (element_count(shape) == 0) return;
  if (is_small_enough_to_show(shape, axes)) {
    Shape others = shape;
    for (const int axis : {row_axis_, column_axis_}) {
      if (axis >= 0) others[axis] = 1;
    }
    std::vector<Index> corners(element_count(others));
    for (int64_t slice = 0; slice < std::ssize(corners); ++slice) corners[slice] = unravel(slice, others);
    arrange(corners, area);
    if (corners.size() > 1 && cell_.y < kSmallestLabelledCell) {
      is_compact_ = true;
      arrange(corners, area);
      // A line for each index of the outer axes, unless that costs much.
      const float largest = cell_.y;
      arrange(corners, area,
              *std::ranges::find_if(others | std::views::reverse, [](int64_t size) { return size > 1; }));
      if (cell_.y < 0.7F * largest) arrange(corners, area);
    }
  }
  if (cell_.y < kSmallestCell) {
    is_compact_ = false;
    Index corner = anchor;
    const auto narrow = [&](int axis, int64_t& count) {
      if (axis < 0) return;
      count = std::min<int64_t>(count, window);
      corner[axis] = std::min(starts_at_anchor ? corner[axis] : corner[axis] / window * window, shape[axis] - count);
    };
    narrow(row_axis_, rows_);
    narrow(column_axis_, columns_);
    arrange({corner}, area);
    if (rows_ * columns_ < element_count(shape)) note_ = slice_text(corner, true);
  }
  for (const Slice& slice : slices_) {
    for (int64_t i = 0; i < rows_ * columns_; ++i) {
      Index index = slice.corner;
      if (row_axis_ >= 0) index[row_axis_] += i / columns_;
      if (column_axis_ >= 0) index[column_axis_] += i % columns_;
      const Rect rect = rect_of(index).value();
      cells_.push_back({std::move(index), rect});
    }
  }
}

void CellGrid::arrange(const std::vector<Index>& corners, const Rect& area, int64_t across) {
  const int64_t count = std::ssize(corners);
  has_captions_ = count > 1;
  const float ruler_width =
      is_compact_ ? 0 : 8 + 6 * static_cast<float>(fmt("{}", place_along(corners.front(), row_axis_) + rows_).size());
  const Point margin = is_compact_ ? Point{6, 6}
                                   : Point{ruler_width + (has_captions_ ? kSliceGap : 0),
                                           kRulerHeight + (has_captions_ ? kCaptionHeight + 4 : 0)};
  const int64_t most = across > 0 ? across : count;
  across = std::max<int64_t>(across, 1);
  cell_ = {};
  for (int64_t tried = across; tried <= most; ++tried) {
    const float width = (area.width() / tried - margin.x) / columns_;
    const float height = std::min({(area.height() / divide_up(count, tried) - margin.y) / rows_, width, kTallestCell});
    if (height < cell_.y) continue;
    across = tried;
    cell_ = {std::floor(std::min(width, height * (height < 14 ? 1 : 1.5F))), std::floor(height)};
  }
  cell_ = {std::max(cell_.x, 1.0F), std::max(cell_.y, 1.0F)};
  const Point pitch{margin.x + cell_.x * columns_, margin.y + cell_.y * rows_};

  slices_.clear();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t line = i / across;
    slices_.push_back({corners[i],
                       {std::floor(area.left + pitch.x * (i % across) + ruler_width),
                        std::floor(area.top + pitch.y * line + margin.y)}});
  }
}

std::optional<Rect> CellGrid::rect_of(const Index& index) const {
  for (const Slice& slice : slices_) {
    bool is_inside = true;
    for (int axis = 0; is_inside && axis < std::ssize(index); ++axis) {
      const int64_t place = index[axis] - slice.corner[axis];
      is_inside = place >= 0 && place < (axis == row_axis_ ? rows_ : axis == column_axis_ ? columns_ : 1);
    }
    if (!is_inside) continue;
    const auto along = [&](int axis) {
      return static_cast<float>(place_along(index, axis) - place_along(slice.corner, axis));
    };
    return Rect::sized(slice.origin.x + along(column_axis_) * cell_.x, slice.origin.y + along(row_axis_) * cell_.y,
                       cell_.x, cell_.y);
  }
  return std::nullopt;
}

std::string CellGrid::slice_text(const Index& corner, bool with_ranges) const {
  std::vector<std::string> parts;
  for (int axis = 0; axis < std::ssize(corner); ++axis) {
    const int64_t end = corner[axis] + (axis == row_axis_ ? rows_ : columns_);
    parts.push_back(axis != row_axis_ && axis != column_axis_ ? fmt("{}", corner[axis])
                    : with_ranges                             ? fmt("{}:{}", corner[axis], end)
                                                              : ":");
  }
  return "[" + join(parts, ", ") + "]";
}

void CellGrid::draw_rulers(Sheet& sheet, float opacity) const {
  if (is_compact_) return;
  for (const Slice& slice : slices_) {
    TextStyle style{Face::number, cell_.y >= 26 ? 14.0F : 12.0F, {sheet.ink.faint, opacity}, 0.5F};
    const auto every = [](float room, float cell) {
      int64_t step = 1;
      while (static_cast<float>(step) * cell < room) step *= 2;
      return step;
    };
    const int64_t first_column = place_along(slice.corner, column_axis_);
    const int64_t column_step = every(text_width(fmt("{} ", first_column + columns_), style), cell_.x);
    for (int64_t i = 0; column_axis_ >= 0 && i < columns_; i += column_step)
      sheet.text({slice.origin.x + (i + 0.5F) * cell_.x, slice.origin.y - 9}, fmt("{}", first_column + i), style);
    style.align = 1;
    for (int64_t i = 0; row_axis_ >= 0 && i < rows_; i += every(13, cell_.y))
      sheet.text({slice.origin.x - 5, slice.origin.y + (i + 0.5F) * cell_.y}, fmt("{}", slice.corner[row_axis_] + i),
                 style);
    if (!has_captions_) continue;
    sheet.text_within({slice.origin.x, slice.origin.y - kRulerHeight - 9}, slice_text(slice.corner, false),
                      {Face::number, 13, {sheet.ink.text, opacity}}, cell_.x * columns_ + kSliceGap + 8);
  }
}

}  // namespace tensorloupe
