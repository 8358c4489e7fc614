#pragma once

#include <imgui.h>

#include <cstdint>

namespace tensorloupe::ui {

enum class Icon : uint8_t {
  pan,
  select,
  flip_rows,
  flip_columns,
  fit,
  undo,
  redo,
  close,
  expanded,
  collapsed,
  folder,
  file,
  up,
  link,
  tick,
  loupe
};

// Drawn with lines, so it is sharp at any scale. `size` is its width and height.
void draw_icon(Icon icon, ImVec2 centre, float size, ImU32 color);

}  // namespace tensorloupe::ui
