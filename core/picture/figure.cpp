#include <algorithm>
#include <cmath>

#include "core/base/embedded.h"
#include "core/base/text.h"
#include "core/compute/summarize.h"
#include "core/picture/still.h"
#include "core/picture/ticks.h"
#include "core/picture/typeface.h"

namespace tensorloupe {
namespace {

constexpr Rgb kPaper{255, 255, 255};
constexpr Rgb kInk{28, 30, 36};
constexpr Rgb kFaint{104, 110, 122};

class Figure {
 public:
  Figure(const StillRequest& request, PixelSize size)
      : request_(request),
        unit_(std::max(8, static_cast<int>(std::lround(std::min(size.width / 80.0, size.height / 50.0))))),
        image_(size, kPaper),
        title_font_(embedded::strong_font(), unit_ * 1.3),
        label_font_(embedded::label_font(), unit_),
        number_font_(embedded::number_font(), unit_) {}

  Image draw() && {
    place_heatmap();
    const StillHeatmap still = render_heatmap(request_, {x_.pixels, y_.pixels}, CellSizes::equal);
    draw_captions(still);
    if (still.statistics.count > 0) {
      image_.fill(left_ - 1, top_ - 1, x_.pixels + 2, y_.pixels + 2, kFaint);
      image_.paste(left_, top_, still.image);
      draw_tile_borders();
      draw_landmarks(still);
      draw_rulers();
      if (still.statistics.finite() > 0) draw_color_bar(still.coloring);
    }
    return std::move(image_);
  }

 private:
  void place_heatmap() {
    const Plane& plane = request_.plane;
    left_ = 2 * unit_ + number_font_.width(std::to_string(plane.rows()));
    top_ = 5 * unit_;
    int width = image_.width() - left_ - 9 * unit_;
    int height = image_.height() - top_ - 4 * unit_;
    if (width < 16 || height < 16) {
      fail("{}×{} pixels leave no room beside the axes; choose a larger size, or a bare heatmap", image_.width(),
           image_.height());
    }
    const auto rows = static_cast<double>(std::max<int64_t>(plane.rows(), 1));
    const auto columns = static_cast<double>(std::max<int64_t>(plane.columns(), 1));
    // Square cells, where that wastes little or the cells are tiles.
    const double cell = std::min(width / columns, height / rows);
    if (cell * columns * cell * rows > (plane.has_tiles() ? 0.25 : 0.6) * width * height) {
      left_ += static_cast<int>((width - cell * columns) / 2);
      width = static_cast<int>(cell * columns);
      height = static_cast<int>(cell * rows);
    }
    x_ = {plane.columns(), width, 0, columns / width};
    y_ = {plane.rows(), height, 0, rows / height};
  }

  void draw_captions(const StillHeatmap& still) {
    const int room = image_.width() - left_ - unit_;
    title_font_.draw(image_, title_font_.fitted(printable(request_.title), room), left_, 1.8 * unit_, 0, kInk);
    std::string caption = request_.description();
    if (still.statistics.count == 0) caption += "  ·  no elements";
    if (still.rows.elements * still.columns.elements > 1) {
      caption += fmt("  ·  each cell is the {} of {}×{} elements", info(request_.display.summary).name,
                     still.rows.elements, still.columns.elements);
    }
    if (still.statistics.nan > 0) caption += fmt("  ·  {} NaN (magenta)", with_commas(still.statistics.nan));
    if (still.statistics.infinite > 0)
      caption += fmt("  ·  {} Inf (+ green, − violet)", with_commas(still.statistics.infinite));
    label_font_.draw(image_, label_font_.fitted(caption, room), left_, 3.5 * unit_, 0, kFaint);
  }

  void draw_tile_borders() {
    const Plane& plane = request_.plane;
    const auto for_each_border = [](const AxisCamera& axis, int64_t tile, const auto& draw_at) {
      if (axis.step > 1.0 / 3 || tile == 1) return;
      for (int64_t edge = tile; edge < axis.extent; edge += tile)
        draw_at(static_cast<int>(std::lround(axis.pixel_at(static_cast<double>(edge)))));
    };
    for_each_border(x_, plane.tile_width(), [&](int x) { image_.fill(left_ + x, top_, 1, y_.pixels, kFaint); });
    for_each_border(y_, plane.tile_height(), [&](int y) { image_.fill(left_, top_ + y, x_.pixels, 1, kFaint); });
  }

  void draw_landmarks(const StillHeatmap& still) {
    const double cell_width = x_.pixels / static_cast<double>(still.columns.cells);
    const double cell_height = y_.pixels / static_cast<double>(still.rows.cells);
    if (std::min(cell_width, cell_height) > 4) return;
    for (const Landmark& mark : still.landmarks) {
      image_.ring(left_ + (static_cast<double>(mark.cell.column) + 0.5) * cell_width,
                  top_ + (static_cast<double>(mark.cell.row) + 0.5) * cell_height, unit_ * 0.6, unit_ / 8.0,
                  still.coloring.color(mark.value));
    }
  }

  void draw_rulers() {
    const int bottom = top_ + y_.pixels;
    for (const Tick& tick :
         ruler_ticks(request_.plane, false, x_, 3 * unit_ + number_font_.width(std::to_string(x_.extent)))) {
      image_.fill(left_ + static_cast<int>(tick.place), bottom, 1, unit_ / 2, kFaint);
      number_font_.draw(image_, tick.label, left_ + tick.place, bottom + 1.3 * unit_, 0.5, kInk);
    }
    for (const Tick& tick : ruler_ticks(request_.plane, true, y_, 3 * unit_)) {
      image_.fill(left_ - unit_ / 2, top_ + static_cast<int>(tick.place), unit_ / 2, 1, kFaint);
      number_font_.draw(image_, tick.label, left_ - 0.8 * unit_, top_ + tick.place, 1, kInk);
    }
  }

  void draw_color_bar(const Coloring& coloring) {
    const int left = left_ + x_.pixels + 3 * unit_ / 2;
    const int height = y_.pixels;
    image_.fill(left - 1, top_ - 1, unit_ + 2, height + 2, kFaint);
    for (int y = 0; y < height; ++y)
      image_.fill(left, top_ + y, unit_, 1, coloring.color(value_along_bar(coloring.scale, 1 - (y + 0.5) / height)));
    for (const Tick& tick : value_ticks(coloring.scale, std::min(10, height / (3 * unit_)), coloring.whole_numbers)) {
      const double y = top_ + (1 - tick.place) * height;
      image_.fill(left + unit_, static_cast<int>(y), unit_ / 3, 1, kFaint);
      const double start = std::min<double>(left + 1.6 * unit_, image_.width() - number_font_.width(tick.label));
      number_font_.draw(image_, tick.label, start, y, 0, kInk);
    }
  }

  const StillRequest& request_;
  int unit_;  // The height of the type.
  Image image_;
  Typeface title_font_, label_font_, number_font_;
  int left_ = 0;
  int top_ = 0;
  AxisCamera x_, y_;
};

}  // namespace

void save_figure(StillRequest request, PixelSize size, bool bare, const std::filesystem::path& path) {
  request.display.dark_background = false;
  const Image image =
      bare ? render_heatmap(request, size, CellSizes::one_per_pixel).image : Figure(request, size).draw();
  image.save_png(path);
}

}  // namespace tensorloupe
