#include "ui/heatmap/picture_layout.h"

#include <algorithm>

#include "ui/heatmap/overlays.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {

std::vector<Picture> pictures_to_show(Stage& stage) {
  using Shown = DiffView::Shown;
  Viewer& viewer = stage.viewer;
  DiffView& diff_view = stage.diff_view;
  if (!diff_view.is_active()) return {{Picture::Of::own, "", viewer.feed(), viewer.coloring()}};
  const Counterpart& counterpart = *diff_view.counterpart();
  std::vector<Picture> pictures;
  for (const Shown side : {Shown::a, Shown::b}) {
    if (diff_view.shown != side && diff_view.shown != Shown::all && diff_view.shown != Shown::both) continue;
    const bool is_own = counterpart.is_a != (side == Shown::a);
    pictures.push_back({is_own ? Picture::Of::own : Picture::Of::other,
                        side == Shown::a ? counterpart.label_a : counterpart.label_b,
                        is_own ? viewer.feed() : diff_view.other_feed(), viewer.coloring()});
  }
  if (diff_view.shown == Shown::all || diff_view.shown == Shown::difference) {
    pictures.push_back({Picture::Of::difference, counterpart.label_difference, diff_view.difference_feed(),
                        diff_view.difference_coloring()});
  }
  return pictures;
}

std::vector<PlacedPicture> place_pictures(Viewer& viewer, std::span<const Picture> pictures, ImVec2 min, ImVec2 max,
                                          ImVec2 profile_room, ImVec2 token_room) {
  const Plane& plane = viewer.plane();
  const float pixels_per_unit = ImGui::GetIO().DisplayFramebufferScale.x;
  const ImVec2 margin = ImVec2(row_ruler_width(plane), dp(pictures.front().title.empty() ? 22 : 40)) + token_room;
  const auto bar_of = [](const Picture& picture) {
    return color_bar_width(picture.coloring.value_or(Coloring()).scale);
  };
  // Side by side, A and B share a bar.
  const auto after = [&](size_t i) {
    return i + 1 < pictures.size() && &pictures[i + 1].coloring == &pictures[i].coloring ? dp(14) : bar_of(pictures[i]);
  };
  const auto count = static_cast<float>(pictures.size());
  const ImVec2 room = max - min - margin - profile_room;
  ImVec2 beside = room;
  ImVec2 stacked(room.x, (room.y - (count - 1) * (margin.y + dp(6))) / count);
  for (size_t i = 0; i < pictures.size(); ++i) {
    beside.x -= after(i);
    stacked.x = std::min(stacked.x, room.x - bar_of(pictures[i]));
  }
  beside.x /= count;
  const auto cell = [&](ImVec2 size) {
    return std::min(size.x / static_cast<float>(plane.columns()), size.y / static_cast<float>(plane.rows()));
  };
  const bool stacks = cell(stacked) > cell(beside);

  const auto whole = [](ImVec2 point) { return ImVec2(std::floor(point.x), std::floor(point.y)); };
  const ImVec2 wanted = stacks ? stacked : beside;
  const ImVec2 pixels = whole(ImVec2(std::max(wanted.x, 8.0F), std::max(wanted.y, 8.0F)) * pixels_per_unit);
  viewer.camera().set_frame(static_cast<int>(pixels.x), static_cast<int>(pixels.y), dp(180) * pixels_per_unit);
  const ImVec2 size = pixels / pixels_per_unit;
  std::vector<PlacedPicture> placed;
  ImVec2 corner = min + margin;
  for (size_t i = 0; i < pictures.size(); ++i) {
    placed.push_back({{viewer.camera(), whole(corner), whole(corner) + size, pixels_per_unit},
                      stacks || i == 0,
                      stacks || after(i) > dp(14)});
    corner += stacks ? ImVec2(0, size.y + margin.y + dp(6)) : ImVec2(size.x + after(i), 0);
  }
  return placed;
}

}  // namespace tensorloupe::ui
