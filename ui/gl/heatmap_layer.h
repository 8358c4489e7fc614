#pragma once

#include <imgui.h>

#include <memory>
#include <optional>

#include "core/viewing/picture_feed.h"
#include "ui/gl/interop.h"
#include "ui/gl/route.h"

namespace tensorloupe::ui {

// Draws one grid of summaries, wherever the camera has it.
class HeatmapLayer {
 public:
  explicit HeatmapLayer(Route::Kind route);

  // Adds itself to the current window's draw list; once a frame at most. `corner` is the top left of the picture.
  void draw(const std::shared_ptr<const Grid>& grid, const Coloring& coloring, const Camera& camera, ImVec2 corner);

 private:
  void write_shades(const Grid& grid, const ColorScale& scale);
  void render() const;

  Route::Kind route_;
  GlHandle program_;
  GlHandle vertex_array_;
  Texture palette_;
  std::optional<Texture> column_cells_;
  std::optional<Texture> row_cells_;
  std::optional<Texture> shades_;
  std::unique_ptr<InteropTarget> interop_;

  std::weak_ptr<const Grid> written_grid_;
  ColorScale written_scale_;
  ImVec2 corner_;
  PixelSize size_;
};

}  // namespace tensorloupe::ui
