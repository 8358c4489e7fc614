#pragma once

#include <optional>
#include <string>

#include "core/picture/coloring.h"
#include "core/picture/image.h"
#include "core/picture/landmarks.h"
#include "core/picture/plane.h"

// Pictures of a whole tensor that need no window.
namespace tensorloupe {

struct StillRequest {
  // With every element in the picture: further axes are tiled.
  static StillRequest of_everything(std::string title, const Tensor& tensor, const DisplaySettings& display);
  std::string description() const;  // f32 768×3072

  std::string title;
  Tensor tensor;
  Plane plane;
  DisplaySettings display;
  std::optional<Coloring> coloring;  // Instead of what `display` would choose.
};

struct StillHeatmap {
  Image image;
  Coloring coloring;
  Statistics statistics;
  Bins rows;
  Bins columns;
  std::vector<Landmark> landmarks;
};

enum class CellSizes : uint8_t {
  one_per_pixel,  // Element i of n falls in pixel ⌊i · pixels / n⌋.
  equal,          // Up to two pixels wide, but free of false stripes.
};

// Stretched to fill the size.
StillHeatmap render_heatmap(const StillRequest& request, PixelSize size, CellSizes cell_sizes);

// Reads the tensor once; the colours follow the cells alone.
Image render_thumbnail(const Tensor& tensor, int side, bool dark_background);

// A PNG in colours for white paper: with a title, rulers and a colour bar, or if `bare` the heatmap alone.
void save_figure(StillRequest request, PixelSize size, bool bare, const std::filesystem::path& path);

// Coloured half blocks, or plain characters, in at most this many columns and lines.
std::string render_for_terminal(const StillRequest& request, int columns, int lines, bool color);

}  // namespace tensorloupe
