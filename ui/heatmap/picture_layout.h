#pragma once

#include <span>
#include <string>
#include <vector>

#include "ui/heatmap/canvas.h"
#include "ui/heatmap/stage.h"

// Which pictures the heatmap panel shows, and where. They share one camera, so they are all of one size.
namespace tensorloupe::ui {

struct Picture {
  using Of = DiffView::Side;

  Of of;
  std::string title;
  PictureFeed& feed;
  const std::optional<Coloring>& coloring;
};
std::vector<Picture> pictures_to_show(Stage& stage);

struct PlacedPicture {
  Canvas canvas;
  bool has_row_ruler;
  bool has_color_bar;
};

// Also sets the camera's frame. `profile_room` is kept free right of and below each picture, and `token_room` beyond
// its rulers.
std::vector<PlacedPicture> place_pictures(Viewer& viewer, std::span<const Picture> pictures, ImVec2 min, ImVec2 max,
                                          ImVec2 profile_room, ImVec2 token_room);

}  // namespace tensorloupe::ui
