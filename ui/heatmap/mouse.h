#pragma once

#include <optional>

#include "ui/heatmap/canvas.h"
#include "ui/heatmap/stage.h"

namespace tensorloupe::ui {

// Zooming, panning and selecting.
class HeatmapMouse {
 public:
  // The last ImGui item must cover the canvas and its rulers. Returns the element under a pointer that is at rest.
  std::optional<PlanePoint> handle(Stage& stage, const Canvas& canvas);

  bool wants_menu = false;  // In this frame.

 private:
  void drag(Viewer& viewer, const Canvas& canvas);

  std::optional<PlanePoint> selection_anchor_;
  bool dragged_ = false;
};

}  // namespace tensorloupe::ui
