#include "core/picture/still.h"

#include "core/base/text.h"
#include "core/compute/memory.h"

namespace tensorloupe {
namespace {

Bins bins_for(int64_t extent, int pixels, CellSizes sizes) {
  if (sizes == CellSizes::one_per_pixel && extent > pixels) return Bins::spread(pixels, extent);
  return Bins::of_size(divide_up(extent, pixels), 0, extent);
}

int64_t cell_under(int pixel, int pixels, int64_t cells) { return (2 * pixel + 1) * cells / (int64_t{2} * pixels); }

void paint(Image& image, const Tensor& cells, const Coloring& coloring) {
  const std::vector<Shade> shades = download_shades(cells, coloring.scale);
  const Shape& shape = cells.layout.shape;
  for (int y = 0; y < image.height(); ++y) {
    const Shade* line = &shades[cell_under(y, image.height(), shape[0]) * shape[1]];
    for (int x = 0; x < image.width(); ++x)
      image.at(x, y) = coloring.colormap->palette[line[cell_under(x, image.width(), shape[1])]];
  }
}

}  // namespace

StillRequest StillRequest::of_everything(std::string title, const Tensor& tensor, const DisplaySettings& display) {
  AxisChoice choice = AxisChoice::usual(tensor.layout.shape);
  choice.tiled = true;
  return {std::move(title), tensor, Plane(tensor.layout.shape, choice), display};
}

std::string StillRequest::description() const {
  return fmt("{} {}", info(tensor.dtype).name, shape_text(tensor.layout.shape));
}

StillHeatmap render_heatmap(const StillRequest& request, PixelSize size, CellSizes cell_sizes) {
  const Plane& plane = request.plane;
  const DisplaySettings& display = request.display;
  const Spread elements = Spread::of_elements(request.tensor, display.range.tail());
  StillHeatmap still{.coloring = choose_coloring(display, elements, {}, 0), .statistics = elements.statistics};
  still.image = Image(size, still.coloring.color(0));
  if (elements.statistics.count == 0) return still;

  still.rows = bins_for(plane.rows(), size.height, cell_sizes);
  still.columns = bins_for(plane.columns(), size.width, cell_sizes);
  const Tensor cells = plane.summarize(request.tensor, still.rows, still.columns, display.summary);
  if (still.rows.largest_size() * still.columns.largest_size() > 1)
    still.coloring = choose_coloring(display, elements, Spread::of_cells(cells), 1);
  still.coloring = request.coloring.value_or(still.coloring);
  still.landmarks = find_landmarks(cells);

  paint(still.image, cells, still.coloring);
  return still;
}

Image render_thumbnail(const Tensor& tensor, int side, bool dark_background) {
  const StillRequest request = StillRequest::of_everything("", tensor, {.dark_background = dark_background});
  const Bins rows = bins_for(request.plane.rows(), side, CellSizes::equal);
  const Bins columns = bins_for(request.plane.columns(), side, CellSizes::equal);
  const Tensor cells = request.plane.summarize(tensor, rows, columns, Summary::extreme);
  const Spread spread = Spread::of_cells(cells);
  Image image({side, side}, {});
  paint(image, cells, choose_coloring(request.display, spread, spread, rows.elements * columns.elements > 1 ? 1 : 0));
  return image;
}

}  // namespace tensorloupe
