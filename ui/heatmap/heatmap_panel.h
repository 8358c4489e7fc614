#pragma once

#include "ui/heatmap/stage.h"

namespace tensorloupe::ui {

// One pane's picture, or the two or three of a comparison, with all that is drawn round and over them.
class Heatmap {
 public:
  virtual ~Heatmap() = default;
  virtual void draw(Stage& stage) = 0;

  bool wants_menu = false;  // It has just been right-clicked.
};
std::unique_ptr<Heatmap> make_heatmap();

// All the panes.
std::unique_ptr<Panel> make_pane_grid();

}  // namespace tensorloupe::ui
