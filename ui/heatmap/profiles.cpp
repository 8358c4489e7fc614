#include <algorithm>

#include "ui/heatmap/overlays.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

// So that one huge line does not flatten the rest. Those beyond it get another colour.
constexpr double kMostMedians = 5;

struct Span {
  double least = std::numeric_limits<double>::infinity();
  double greatest = 0;
  int64_t telling = -1;  // The line to name: a broken or dead one, else the largest.
};

Span span_at(const AxisCamera& axis, int pixel, const LineNorms& norms, const LineOrder* order) {
  Span span;
  const std::optional<int64_t> first = axis.element_at(pixel);
  if (!first) return span;
  const int64_t end = std::max(*first + 1, axis.element_at(pixel + 1).value_or(axis.extent));
  for (int64_t place = axis.step > 1 && !axis.element_at(pixel - 1) ? 0 : *first;
       place < (axis.step > 1 ? end : *first + 1); place += norms.lines_each) {
    const int64_t line = order != nullptr ? order->line_at[place] : place;
    const double value = norms.values[line / norms.lines_each];
    if (!std::isfinite(value)) return {value, value, line};
    if (span.least > 0 && (value == 0 || value >= span.greatest)) span.telling = line;
    span.least = std::min(span.least, value);
    span.greatest = std::max(span.greatest, value);
  }
  return span;
}

void draw_readout(const LineNorms& norms, int64_t line, bool of_rows) {
  const double value = norms.values[line / norms.lines_each];
  std::string text = fmt("{} {}: RMS {}", of_rows ? "row" : "column", line, short_real(value));
  if (norms.median > 0 && std::isfinite(value))
    text += fmt(", {} times the median", short_real(value / norms.median, 3));
  log_text("profile", text);
  ImGui::BeginTooltip();
  label_text(text, colors().text, Font::number);
  ImGui::EndTooltip();
}

}  // namespace

void draw_profile(const Canvas& canvas, const Plane& plane, const LineNorms& norms, bool of_rows, float start,
                  float end) {
  const AxisCamera& axis = of_rows ? canvas.camera.y() : canvas.camera.x();
  const ImVec2 min = of_rows ? ImVec2(start, canvas.content_min().y) : ImVec2(canvas.content_min().x, start);
  const ImVec2 max = of_rows ? ImVec2(end, canvas.content_max().y) : ImVec2(canvas.content_max().x, end);
  log_area(of_rows ? "row profile" : "column profile", min, max);
  const double full = norms.median > 0 ? std::min(norms.largest, kMostMedians * norms.median) : norms.largest;
  const float thickness = 1 / canvas.pixels_per_unit;
  const auto bar = [&](int pixel, double share, ImU32 color) {
    const float along = (of_rows ? canvas.min.y : canvas.min.x) + static_cast<float>(pixel) * thickness;
    const float reach = std::lerp(start, end, static_cast<float>(std::min(share, 1.0)));
    ImGui::GetWindowDrawList()->AddRectFilled(
        of_rows ? ImVec2(start, along) : ImVec2(along, start),
        of_rows ? ImVec2(reach, along + thickness) : ImVec2(along + thickness, reach), color);
  };
  for (int pixel = 0; pixel < axis.pixels; ++pixel) {
    const Span span = span_at(axis, pixel, norms, plane.order(of_rows));
    if (span.telling < 0) continue;
    if (!std::isfinite(span.greatest)) {
      bar(pixel, 1, to_imgui(all_colormaps().front().palette[ColorScale().shade(span.greatest)]));
      continue;
    }
    if (full > 0) {
      bar(pixel, span.greatest / full, span.greatest > full ? colors().warning : faded(colors().accent, 0.4F));
      if (span.greatest <= full) bar(pixel, span.least / full, faded(colors().accent, 0.5F));
    }
    if (span.least == 0) bar(pixel, 0.12, colors().error);
  }
  if (!ImGui::IsWindowHovered() || !ImGui::IsMouseHoveringRect(min, max)) return;
  const ImVec2 pixel = canvas.pixel_at(ImGui::GetMousePos());
  const Span hovered = span_at(axis, static_cast<int>(of_rows ? pixel.y : pixel.x), norms, plane.order(of_rows));
  if (hovered.telling >= 0) draw_readout(norms, hovered.telling, of_rows);
}

}  // namespace tensorloupe::ui
