#pragma once

#include <imgui.h>

#include "core/diagram/sheet.h"

namespace tensorloupe::ui {

Ink theme_ink();

// Into the current window, with the drawing's origin at `corner`.
void paint(const Drawing& drawing, ImVec2 corner, float scale);

}  // namespace tensorloupe::ui
