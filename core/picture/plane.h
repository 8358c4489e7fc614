#pragma once

#include <array>
#include <memory>
#include <vector>

#include "core/compute/bins.h"
#include "core/compute/summarize.h"
#include "core/picture/selection.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe {

// Which axes of a view run down and across the picture, and what becomes of the others.
struct AxisChoice {
  // The last two axes that are longer than 1. Small ones, such as convolution kernels, are tiled.
  static AxisChoice usual(const Shape& shape);
  bool operator==(const AxisChoice&) const = default;

  int row_axis = -1;  // -1 if the rank is too low.
  int column_axis = -1;
  bool tiled = false;
  Index scrub;  // If not tiled, the place along each other axis.
};

struct PlanePoint {
  int64_t row = 0;
  int64_t column = 0;
  bool operator==(const PlanePoint&) const = default;
};

// Rows or columns in another order than their own.
struct LineOrder {
  explicit LineOrder(std::vector<int64_t> ranked);

  std::vector<int64_t> line_at;   // By place.
  std::vector<int64_t> place_of;  // By line.
};

// The matrix that is drawn for a view of any rank.
class Plane {
 public:
  Plane() = default;
  Plane(const Shape& shape, const AxisChoice& choice);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  int64_t tile_height() const { return tile_height_; }
  int64_t tile_width() const { return tile_width_; }
  bool has_tiles() const { return tile_height_ != rows_ || tile_width_ != columns_; }

  // Null leaves that side in its own order. Not for a plane with tiles.
  Plane sorted(std::shared_ptr<const LineOrder> row_order, std::shared_ptr<const LineOrder> column_order) const;
  const LineOrder* order(bool of_rows) const { return (of_rows ? row_order_ : column_order_).get(); }

  Index index_at(PlanePoint point) const;
  // Ignores the scrubbed axes.
  PlanePoint point_of(const Index& index) const;
  // The smallest that holds the rectangle with these corners. Across tiles, that takes whole tiles, and across
  // sorted lines all of them.
  Selection box_around(PlanePoint a, PlanePoint b) const;
  std::array<PlanePoint, 2> corners_of(const Selection& selection) const;

  // `tensor` has the view's shape.
  Tensor summarize(const Tensor& tensor, const Bins& rows, const Bins& columns, Summary summary,
                   const OnPartial& on_partial = {}) const;

  bool operator==(const Plane&) const = default;

 private:
  // One digit of a row or column number: it moves the view's `axis` by `step` at a time.
  struct Part {
    int axis;
    int64_t size;
    int64_t step;
    bool operator==(const Part&) const = default;
  };

  void arrange_tiles(const Shape& shape, const std::vector<int>& axes);

  Tensor summarize_sorted(const Tensor& tensor, Bins rows, Bins columns, Summary summary) const;

  std::shared_ptr<const LineOrder> row_order_;
  std::shared_ptr<const LineOrder> column_order_;
  std::vector<Part> row_parts_;
  std::vector<Part> column_parts_;
  Index origin_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t tile_height_ = 0;
  int64_t tile_width_ = 0;
};

}  // namespace tensorloupe
