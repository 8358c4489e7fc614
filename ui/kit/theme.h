#pragma once

#include <imgui.h>

#include <cstdint>

#include "core/picture/colormap.h"

namespace tensorloupe::ui {

struct Colors {
  ImU32 canvas, panel, popup, control, control_hovered, line;
  ImU32 text, faint, accent, on_accent, warning, error;
};

// Starts from the defaults, so that scales never compound.
void apply_theme(bool dark, float scale);
const Colors& colors();

// From design pixels to ImGui units.
float dp(float design_pixels);
ImVec2 dp(float x, float y);

ImU32 to_imgui(Rgb color);
ImU32 faded(ImU32 color, float opacity);

enum class Font : uint8_t { label, small, strong, title, hero, number, small_number };

class UseFont {
 public:
  explicit UseFont(Font font, float scale = 1);
  UseFont(const UseFont&) = delete;
  UseFont& operator=(const UseFont&) = delete;
  ~UseFont() { ImGui::PopFont(); }
};

}  // namespace tensorloupe::ui
