#pragma once

#include <span>
#include <string>
#include <vector>

#include "ui/heatmap/canvas.h"
#include "ui/session.h"

// Which pictures the heatmap panel shows, and where. They share one camera, so they are all of one size.
namespace tensorloupe::ui {

struct Pane {
  using Of = DiffView::Side;

  Of of;
  std::string title;
  PictureFeed& feed;
  const std::optional<Coloring>& coloring;
};
std::vector<Pane> panes_to_show(Session& session);

struct PlacedPane {
  Canvas canvas;
  bool has_row_ruler;
  bool has_color_bar;
};

// Also sets the camera's frame. `profile_room` is kept free right of and below each picture.
std::vector<PlacedPane> place_panes(Viewer& viewer, std::span<const Pane> panes, ImVec2 min, ImVec2 max,
                                    ImVec2 profile_room);

}  // namespace tensorloupe::ui
