#include <algorithm>

#include "core/picture/ticks.h"
#include "ui/heatmap/overlays.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {

double ruler_spacing(const Canvas& canvas, const Plane& plane, bool of_rows) {
  const float label_width = text_size(std::to_string(plane.columns()), Font::small_number).x;
  return (of_rows ? dp(30) : label_width + dp(plane.has_tiles() ? 24 : 18)) * canvas.pixels_per_unit;
}

float row_ruler_width(const Plane& plane) {
  return dp(8) +
         std::max(text_size(std::to_string(plane.rows()), Font::small_number).x, dp(plane.has_tiles() ? 36 : 0));
}

void draw_rulers(const Canvas& canvas, const Plane& plane, bool with_rows) {
  ImDrawList& list = *ImGui::GetWindowDrawList();
  const Colors& c = colors();
  const ImVec2 corner = canvas.content_min();
  for (const Tick& tick : ruler_ticks(plane, false, canvas.camera.x(), ruler_spacing(canvas, plane, false))) {
    const float x = canvas.min.x + canvas.to_units(tick.place - 0.5);
    list.AddRectFilled({x, corner.y - dp(5)}, {x + dp(1), corner.y - dp(1)}, c.faint);
    draw_text({x, corner.y - dp(7)}, {0.5F, 1}, tick.label, c.faint, Font::small_number);
  }
  if (plane.rows() == 1 || !with_rows) return;
  for (const Tick& tick : ruler_ticks(plane, true, canvas.camera.y(), ruler_spacing(canvas, plane, true))) {
    const float y = canvas.min.y + canvas.to_units(tick.place - 0.5);
    list.AddRectFilled({corner.x - dp(5), y}, {corner.x - dp(1), y + dp(1)}, c.faint);
    draw_text({corner.x - dp(8), y}, {1, 0.5F}, tick.label, c.faint, Font::small_number);
  }
}

float color_bar_width(const ColorScale& scale) {
  float widest = 0;
  for (const Tick& tick : value_ticks(scale, 12))
    widest = std::max(widest, text_size(tick.label, Font::small_number).x);
  // Only very long labels widen it, so that the picture does not jump when the range changes.
  return dp(32) + (widest <= dp(56) ? dp(46) : dp(140));
}

void draw_color_bar(const Canvas& canvas, const Coloring& coloring, const Statistics& statistics) {
  ImDrawList& list = *ImGui::GetWindowDrawList();
  const Colors& c = colors();
  const float left = canvas.max.x + dp(14);
  const float right = left + dp(12);
  float bottom = canvas.max.y;
  const auto legend = [&](std::string_view label, Rgb color) {
    list.AddRectFilled({left, bottom - dp(12)}, {right, bottom}, to_imgui(color), dp(2));
    draw_text({right + dp(6), bottom - dp(6)}, {0, 0.5F}, label, c.text, Font::small_number);
    bottom -= dp(18);
  };
  if (statistics.infinite > 0) {
    legend("-Inf", kNegativeInfinityColor);
    legend("+Inf", kPositiveInfinityColor);
  }
  if (statistics.nan > 0) legend("NaN", kNanColor);
  if (statistics.count > 0 && statistics.finite() == 0) return;
  log_area("color bar", {left, canvas.min.y}, {right, bottom});

  // The pointed ends stand for the values beyond the range.
  const float top = canvas.min.y + dp(12);
  bottom -= dp(14);
  if (bottom - top < dp(16)) return;
  const float middle = (left + right) / 2;
  const auto& palette = coloring.colormap->palette;
  if (statistics.finite() > 0 && statistics.max.value() > coloring.scale.high) {
    list.AddTriangleFilled({left, top - 1}, {middle, top - dp(11)}, {right, top - 1},
                           to_imgui(palette[kGradientShades - 1]));
  }
  if (statistics.finite() > 0 && statistics.min.value() < coloring.scale.low) {
    list.AddTriangleFilled({right, bottom + 1}, {middle, bottom + dp(11)}, {left, bottom + 1}, to_imgui(palette[0]));
  }
  const auto height = static_cast<int>(bottom - top);
  for (int line = 0; line < height; ++line) {
    const float y = top + static_cast<float>(line);
    list.AddRectFilled({left, y}, {right, y + 1},
                       to_imgui(coloring.color(value_along_bar(coloring.scale, 1 - (line + 0.5) / height))));
  }
  list.AddRect({left - 1, top - 1}, {right + 1, bottom + 1}, c.line);
  for (const Tick& tick : value_ticks(coloring.scale, std::clamp(static_cast<int>((bottom - top) / dp(44)), 2, 12),
                                      coloring.whole_numbers)) {
    const float y = std::round(std::lerp(bottom, top, static_cast<float>(tick.place)));
    list.AddRectFilled({right + 1, y}, {right + dp(4), y + dp(1)}, c.faint);
    draw_text({right + dp(7), y}, {0, 0.5F}, tick.label, c.faint, Font::small_number);
  }
}

}  // namespace tensorloupe::ui
