#include "ui/kit/plot.h"

#include <implot.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ranges>

#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

void style_plots() {
  ImPlotStyle& style = ImPlot::GetStyle();
  style.PlotPadding = dp(4, 4);
  style.LabelPadding = dp(4, 3);
  style.PlotMinSize = dp(60, 40);
  style.PlotBorderSize = 0;
  style.MajorTickLen = style.MinorTickLen = {0, 0};
  style.MinorAlpha = 1;
  style.Colors[ImPlotCol_FrameBg] = {0, 0, 0, 0};
  style.Colors[ImPlotCol_PlotBg] = ImColor(colors().canvas);
  style.Colors[ImPlotCol_AxisText] = ImColor(colors().faint);
  style.Colors[ImPlotCol_AxisGrid] = ImColor(colors().line);
}

struct PlotBounds {
  void take(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  PlotBounds padded(double share) const {
    if (low > high) return {0, 1};
    const double margin = high > low ? (high - low) * share : std::max(std::abs(low) / 10, 0.5);
    return {low - margin, high + margin};
  }

  double low = HUGE_VAL;
  double high = -HUGE_VAL;
};

// Of powers of ten: 1, 2 and 5 times each, or fewer where they would crowd.
std::vector<double> logarithmic_ticks(PlotBounds bounds, double most) {
  const double decades = bounds.high - bounds.low;
  const std::vector<double> leads = decades < 0.7 && most >= 4 ? std::vector{1., 1.5, 2., 3., 4., 5., 7.}
                                    : 3 * decades <= most      ? std::vector{1., 2., 5.}
                                    : 2 * decades <= most      ? std::vector{1., 3.}
                                                               : std::vector{1.};
  const int step = static_cast<int>(std::ceil(std::max(decades / std::max(most, 1.0), 1.0)));
  std::vector<double> ticks;
  for (int power = static_cast<int>(std::floor(bounds.low / step)) * step; power <= bounds.high; power += step) {
    for (const double lead : leads) ticks.push_back(power + std::log10(lead));
  }
  return ticks;
}

int write_tick(double value, char* text, int size, void* writer) {
  return std::snprintf(text, size, "%s", (*static_cast<std::function<std::string(double)>*>(writer))(value).c_str());
}

void draw_labels(const PlotSeries& series, const std::vector<double>& heights) {
  std::vector<std::pair<ImVec2, ImVec2>> taken;
  for (size_t i = 0; i < series.labels.size(); ++i) {
    if (std::isnan(heights[i]) || series.labels[i].empty()) continue;
    const ImVec2 size = text_size(series.labels[i], Font::small);
    const ImVec2 point = ImPlot::PlotToPixels(series.xs[i], heights[i]);
    // Above and to the right, where a falling curve is not, or else wherever there is room.
    for (const ImVec2 shift :
         {ImVec2(dp(4), -size.y - dp(3)), ImVec2(-size.x - dp(4), dp(1)), ImVec2(dp(7), -size.y / 2),
          ImVec2(-size.x - dp(7), -size.y / 2), ImVec2(-dp(8), dp(5))}) {
      const ImVec2 min = point + shift;
      const ImVec2 max = min + size;
      const auto meets = [&](const auto& box) {
        return min.x < box.second.x && box.first.x < max.x && min.y < box.second.y && box.first.y < max.y;
      };
      const ImVec2 corner = ImPlot::GetPlotPos();
      const ImVec2 end = corner + ImPlot::GetPlotSize();
      if (std::ranges::any_of(taken, meets) || min.x < corner.x || min.y < corner.y || max.x > end.x || max.y > end.y)
        continue;
      taken.emplace_back(min, max);
      draw_text(min, {0, 0}, series.labels[i], colors().text, Font::small);
      break;
    }
    log_area("point " + series.labels[i], point - dp(2, 2), point + dp(2, 2));
  }
}

}  // namespace

std::optional<PlotPoint> Plot::draw(const char* name, ImVec2 size) const {
  std::vector<std::vector<double>> heights;
  PlotBounds across;
  PlotBounds up;
  const double lowest = is_logarithmic && floor > 0 ? std::log10(floor) : floor;
  const bool has_bars = std::ranges::count(series, PlotSeries::kBars, &PlotSeries::style) > 0;
  for (const PlotSeries& one : series) {
    for (double& y : heights.emplace_back(one.ys)) {
      y = is_logarithmic ? std::log10(y) : y;
      std::isfinite(y) ? up.take(std::max(y, lowest)) : void(y = std::nan(""));
    }
    for (const double x : one.xs) across.take(x);
  }
  across = across.padded(0.05);
  up = up.padded(0.12);
  if (has_bars) up.low = 0;

  style_plots();
  std::optional<PlotPoint> nearest;
  bool is_held = false;
  {
    const UseFont font(Font::small_number);
    if (!ImPlot::BeginPlot(name, size, ImPlotFlags_CanvasOnly)) return std::nullopt;
    std::function<std::string(double)> write_x = x_text;
    std::function<std::string(double)> write_y = [&](double y) { return y_text(is_logarithmic ? std::pow(10, y) : y); };
    ImPlot::SetupAxes(nullptr, nullptr, ImPlotAxisFlags_NoHighlight | ImPlotAxisFlags_NoGridLines,
                      ImPlotAxisFlags_NoHighlight);
    ImPlot::SetupAxesLimits(across.low, across.high, up.low, up.high, ImPlotCond_Always);
    ImPlot::SetupAxisFormat(ImAxis_X1, write_tick, &write_x);
    ImPlot::SetupAxisFormat(ImAxis_Y1, write_tick, &write_y);
    if (const std::vector<double> ticks =
            is_logarithmic ? logarithmic_ticks(up, size.y / dp(30)) : std::vector<double>();
        ticks.size() > 1)
      ImPlot::SetupAxisTicks(ImAxis_Y1, ticks.data(), static_cast<int>(ticks.size()));
    const ImVec2 corner = ImPlot::GetPlotPos();
    const ImVec2 end = corner + ImPlot::GetPlotSize();
    const ImVec2 pressed = ImGui::GetIO().MouseClickedPos[ImGuiMouseButton_Left];
    is_held = follows_drag && ImGui::IsWindowFocused() && ImGui::IsMouseDown(ImGuiMouseButton_Left) &&
              pressed.x >= corner.x && pressed.y >= corner.y && pressed.x < end.x && pressed.y < end.y;
    float least = HUGE_VALF;
    for (size_t number = 0; number < series.size(); ++number) {
      const PlotSeries& one = series[number];
      const ImColor color(one.color);
      const auto count = static_cast<int>(one.xs.size());
      ImPlot::SetNextLineStyle(color, dp(1.5F));
      if (one.style == PlotSeries::kDots || count == 1)
        ImPlot::SetNextMarkerStyle(ImPlotMarker_Circle, dp(3.5F), color, 0, color);
      if (one.style == PlotSeries::kBars) {
        ImPlot::SetNextFillStyle(color);
        ImPlot::SetNextLineStyle(color, 0);
        ImPlot::PlotBars("", one.xs.data(), heights[number].data(), count,
                         count > 1 ? 0.85 * (one.xs[1] - one.xs[0]) : 1);
      } else if (one.style == PlotSeries::kDots) {
        ImPlot::PlotScatter("", one.xs.data(), heights[number].data(), count);
      } else {
        ImPlot::PlotLine("", one.xs.data(), heights[number].data(), count);
      }
      for (size_t i = 0; i < one.xs.size() && (ImPlot::IsPlotHovered() || is_held); ++i) {
        const ImVec2 off = ImPlot::PlotToPixels(one.xs[i], heights[number][i]) - ImGui::GetMousePos();
        // A dot under the pointer goes before the line that it lies on.
        const float distance =
            std::hypot(off.x, follows_drag ? 0 : off.y) - (one.style == PlotSeries::kDots ? dp(5) : 0);
        if (distance < least) std::tie(least, nearest) = std::pair(distance, PlotPoint{number, i});
      }
    }
    ImPlot::PushPlotClipRect();
    for (size_t number = 0; number < series.size(); ++number) draw_labels(series[number], heights[number]);
    for (const auto& [point, color] : {std::pair(chosen, colors().accent), std::pair(nearest, colors().text)}) {
      if (!point || std::isnan(heights[point->series][point->index])) continue;
      const ImVec2 at =
          ImPlot::PlotToPixels(series[point->series].xs[point->index], heights[point->series][point->index]);
      ImPlot::GetPlotDrawList()->AddCircle(at, dp(6), color, 0, dp(1.5F));
    }
    for (const auto& [y, label] : levels) {
      const float at = std::round(ImPlot::PlotToPixels(0, is_logarithmic ? std::log10(y) : y).y);
      ImPlot::GetPlotDrawList()->AddRectFilled({corner.x, at}, {end.x, at + dp(1)}, colors().warning);
      draw_text({end.x - dp(6), at + (at - corner.y < dp(20) ? dp(17) : -dp(2))}, {1, 1}, label, colors().warning,
                Font::small);
    }
    float caption_top = corner.y + dp(4);
    for (const auto row : std::views::split(caption, '\n')) {
      draw_text({end.x - dp(6), caption_top}, {1, 0}, std::string_view(row.begin(), row.end()), colors().faint,
                Font::small);
      caption_top += dp(15);
    }
    ImPlot::PopPlotClipRect();
    log_area(name, corner, end);
    ImPlot::EndPlot();
  }
  if (!nearest) return std::nullopt;
  if (ImGui::BeginTooltip()) {
    label_text(describe(*nearest), colors().text);
    ImGui::EndTooltip();
  }
  return is_held || ImGui::IsMouseClicked(ImGuiMouseButton_Left) ? nearest : std::nullopt;
}

void Trace::add(double x, double low, double high) {
  // Toward the nearer end first, so that the band is filled without crossing itself.
  const bool rises = line.ys.empty() || !(line.ys.back() > (low + high) / 2);
  line.add(x, rises ? low : high);
  if (low != high) line.add(x, rises ? high : low);
}

void Trace::add_gap(double x, ImU32 color) {
  line.add(x, std::nan(""));
  gaps.emplace_back(x, color);
}

void Trace::draw(const char* name, ImVec2 min, ImVec2 max) const {
  style_plots();
  ImPlot::GetStyle().PlotPadding = {0, 0};
  ImPlot::GetStyle().PlotMinSize = {1, 1};
  const ImVec2 cursor = ImGui::GetCursorScreenPos();
  ImGui::SetCursorScreenPos(min);
  std::vector<float> heights;
  if (ImPlot::BeginPlot(name, max - min, ImPlotFlags_CanvasOnly | ImPlotFlags_NoInputs | ImPlotFlags_NoFrame)) {
    const double margin = dp(5) / (max.y - min.y);
    ImPlot::SetupAxes(nullptr, nullptr, ImPlotAxisFlags_NoDecorations, ImPlotAxisFlags_NoDecorations);
    ImPlot::SetupAxesLimits(first, end, -margin, 1 + margin, ImPlotCond_Always);
    for (const PlotLevel& level : levels) {
      ImPlot::SetNextLineStyle(ImColor(level.label == "0" ? colors().faint : colors().line), 1);
      ImPlot::PlotInfLines("", &level.y, 1, ImPlotInfLinesFlags_Horizontal);
      heights.push_back(ImPlot::PlotToPixels(first, level.y).y);
    }
    for (const auto& [x, color] : gaps) {
      ImPlot::SetNextLineStyle(ImColor(color), 2);
      ImPlot::PlotInfLines("", &x, 1);
    }
    const ImColor color(colors().accent);
    ImPlot::SetNextLineStyle(color, dp(1.2F));
    if (has_dots) ImPlot::SetNextMarkerStyle(ImPlotMarker_Circle, dp(3), color, 0, color);
    ImPlot::PlotLine("", line.xs.data(), line.ys.data(), static_cast<int>(line.xs.size()));
    ImPlot::EndPlot();
  }
  for (size_t i = 0; i < heights.size(); ++i)
    draw_text({max.x + dp(8), heights[i]}, {0, 0.5F}, levels[i].label, colors().faint, Font::small_number);
  log_area(name, min, max);
  ImGui::SetCursorScreenPos(cursor);
  ImGui::Dummy({0, 0});
}

}  // namespace tensorloupe::ui
