#include "ui/kit/icons.h"

#include <vector>

namespace tensorloupe::ui {
namespace {

// Lines through points on a grid from -8 to 8.
using Strokes = std::vector<std::vector<ImVec2>>;

Strokes mapped(Strokes strokes, ImVec2 (*map)(ImVec2)) {
  for (std::vector<ImVec2>& stroke : strokes) {
    for (ImVec2& point : stroke) point = map(point);
  }
  return strokes;
}

ImVec2 swapped(ImVec2 point) { return {point.y, point.x}; }

Strokes strokes_of(Icon icon) {
  switch (icon) {
    case Icon::pan:
      return {{{-7, 0}, {7, 0}},
              {{0, -7}, {0, 7}},
              {{-5, -2}, {-7, 0}, {-5, 2}},
              {{5, -2}, {7, 0}, {5, 2}},
              {{-2, -5}, {0, -7}, {2, -5}},
              {{-2, 5}, {0, 7}, {2, 5}}};
    case Icon::select:
      return {{{-4, -8}, {-4, 4}, {8, 4}}, {{-8, -4}, {4, -4}, {4, 8}}};
    case Icon::flip_columns:
      return {{{0, -7}, {0, 7}}, {{-3, -4}, {-3, 4}, {-7, 0}, {-3, -4}}, {{3, -4}, {3, 4}, {7, 0}, {3, -4}}};
    case Icon::flip_rows:
      return mapped(strokes_of(Icon::flip_columns), swapped);
    case Icon::fit:
      return {{{-7, -2}, {-7, -6}, {-3, -6}},
              {{7, -2}, {7, -6}, {3, -6}},
              {{-7, 2}, {-7, 6}, {-3, 6}},
              {{7, 2}, {7, 6}, {3, 6}}};
    case Icon::undo:
      return {{{-3, -6}, {-6, -3}, {-3, 0}}, {{-6, -3}, {2, -3}, {5, -1.7F}, {6, 1}, {5, 3.7F}, {2, 5}, {-2, 5}}};
    case Icon::redo:
      return mapped(strokes_of(Icon::undo), [](ImVec2 point) { return ImVec2(-point.x, point.y); });
    case Icon::close:
      return {{{-4, -4}, {4, 4}}, {{-4, 4}, {4, -4}}};
    case Icon::expanded:
      return {{{-4, -2}, {0, 2}, {4, -2}}};
    case Icon::collapsed:
      return mapped(strokes_of(Icon::expanded), swapped);
    case Icon::folder:
      return {{{-7, 5}, {-7, -5}, {-2, -5}, {0, -3}, {7, -3}, {7, 5}, {-7, 5}}};
    case Icon::file:
      return {{{-5, 7}, {-5, -7}, {2, -7}, {5, -4}, {5, 7}, {-5, 7}}};
    case Icon::up:
      return {{{0, 6}, {0, -6}}, {{-5, -1}, {0, -6}, {5, -1}}};
    case Icon::link:
      return {{{-2, -4}, {-5, -4}, {-7.5F, -2}, {-7.5F, 2}, {-5, 4}, {-2, 4}},
              {{2, -4}, {5, -4}, {7.5F, -2}, {7.5F, 2}, {5, 4}, {2, 4}},
              {{-3.5F, 0}, {3.5F, 0}}};
    case Icon::tick:
      return {{{-6, 0}, {-2, 4}, {6, -5}}};
    case Icon::loupe:
      break;
  }
  return {{{2.5F, 2.5F}, {7, 7}}};
}

}  // namespace

void draw_icon(Icon icon, ImVec2 centre, float size, ImU32 color) {
  ImDrawList& list = *ImGui::GetWindowDrawList();
  const float unit = size / 16;
  for (const std::vector<ImVec2>& stroke : strokes_of(icon)) {
    for (const ImVec2 point : stroke) list.PathLineTo(centre + point * unit);
    list.PathStroke(color, 0, 1.4F * unit);
  }
  if (icon == Icon::loupe) list.AddCircle(centre - ImVec2(1.5F, 1.5F) * unit, 5.6F * unit, color, 0, 1.4F * unit);
}

}  // namespace tensorloupe::ui
