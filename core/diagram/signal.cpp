#include "core/base/names.h"
#include "core/compute/initializers.h"
#include "core/diagram/diagram.h"

namespace tensorloupe {
namespace {

// In powers of ten. Curves that go further leave the plot.
constexpr double kFarthest = 24;

std::string name_of(const Initializer& initializer) {
  const std::string name(info(initializer.kind).name);
  return initializer.scale == 1 ? name : fmt("{} × {}", name, short_real(initializer.scale));
}

double power_of(double size) {
  return std::isnan(size) ? kFarthest : std::clamp(std::log10(size), -kFarthest, kFarthest);
}

struct Plot {
  Point at(size_t layer, double power) const {
    return area.at(static_cast<float>(layer) / Stack::kDepth, static_cast<float>((high - power) / (high - low)));
  }

  Rect area;
  double low = -3;
  double high = 3;
};

void draw_axes(Sheet& sheet, const Plot& plot) {
  const int step = static_cast<int>(std::ceil((plot.high - plot.low) / std::max(plot.area.height() / 34, 2.0F)));
  const TextStyle style{Face::number, 13, sheet.ink.faint, 1};
  for (int power = static_cast<int>(plot.low) / step * step; power <= plot.high; power += step) {
    const Point left = plot.at(0, power);
    sheet.line(left, plot.at(Stack::kDepth, power), power == 0 ? sheet.ink.faint : sheet.ink.line);
    sheet.text({left.x - 8, left.y}, power == 0 ? "1" : fmt("1e{}", power), style);
  }
  for (size_t layer = 0; layer <= Stack::kDepth; layer += 5) {
    sheet.text({plot.at(layer, 0).x, plot.area.bottom + 14}, layer == 0 ? "input" : fmt("layer {}", layer),
               sheet.label(13, 0.5F));
  }
}

}  // namespace

void draw_signal(Sheet& sheet, Rect area) {
  const Scene& scene = sheet.scene;
  const Stack& stack = scene.choices.stack;
  sheet.heading(area, "Size of the signal",
                fmt("root mean square, through {} layers of {}×{} weights; activation: {}", Stack::kDepth,
                    Stack::kWidth, Stack::kWidth, all_activations()[static_cast<size_t>(stack.activation)].name));
  if (scene.choices.conceals) return sheet.veil(area);
  if (!scene.signals) return;
  const std::vector<SignalCurve>& curves = *scene.signals;
  const std::vector<double>& own = curves.front().sizes;
  sheet.state("signal", area.cut_bottom(28),
              fmt("{}: the signal {}, from {} to {}", name_of(curves.front().initializer), signal_fate(own),
                  short_real(own.front(), 2), short_real(own.back(), 2)),
              sheet.number(19));
  Plot plot{{area.left + 52, area.top + 10, area.right - 120, area.bottom - 30}};
  for (const SignalCurve& curve : curves) {
    for (const double size : curve.sizes) {
      plot.low = std::min(plot.low, std::floor(power_of(size)));
      plot.high = std::max(plot.high, std::ceil(power_of(size)));
    }
  }
  draw_axes(sheet, plot);
  std::multimap<float, std::pair<std::string, Rgb>> names;
  for (size_t i = curves.size(); i-- > 0;) {
    const std::vector<double>& sizes = curves[i].sizes;
    const Rgb color = i == 0 ? sheet.ink.accent : sheet.ink.faint;
    for (size_t layer = 1; layer < sizes.size(); ++layer) {
      const Point to = plot.at(layer, power_of(sizes[layer]));
      sheet.line(plot.at(layer - 1, power_of(sizes[layer - 1])), to, color, i == 0 ? 3 : 1.5F);
      if (i == 0) sheet.dot(to, 3.5F, color);
    }
    names.emplace(plot.at(0, power_of(sizes.back())).y, std::pair(name_of(curves[i].initializer), color));
  }
  float free_from = 0;
  for (const auto& [y, name] : names) {
    free_from = std::max(y, free_from) + 15;
    sheet.text_within({plot.area.right + 10, free_from - 15}, name.first, {Face::label, 14, name.second}, 110);
  }
}

}  // namespace tensorloupe
