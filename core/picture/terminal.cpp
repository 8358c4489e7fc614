#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/picture/still.h"
#include "core/picture/ticks.h"

namespace tensorloupe {
namespace {

constexpr std::string_view kReset = "\033[0m";

// The upper half block, so each character holds two pixels.
std::string half_blocks(Rgb upper, Rgb lower) {
  return fmt("\033[38;2;{};{};{};48;2;{};{};{}m▀", upper.red, upper.green, upper.blue, lower.red, lower.green,
             lower.blue);
}

std::string plain_character(Rgb gray) {
  if (gray == kNanColor) return "N";
  if (gray == kPositiveInfinityColor || gray == kNegativeInfinityColor) return "I";
  constexpr std::string_view kRamp = " .:-=+*#%@";
  return {kRamp[gray.green * kRamp.size() / 256]};
}

// Square cells of a whole number of pixels where they fit; otherwise all the room there is.
PixelSize picture_size(const Plane& plane, int width, int height) {
  const int64_t zoom = std::min({width / plane.columns(), height / plane.rows(), int64_t{4}});
  const auto side = [&](int64_t extent, int most) {
    return static_cast<int>(std::min<int64_t>(extent * std::max<int64_t>(zoom, 1), most));
  };
  return {side(plane.columns(), width), side(plane.rows(), height)};
}

}  // namespace

std::string render_for_terminal(const StillRequest& request, int columns, int lines, bool color) {
  std::string text = fmt("{}  {}\n", printable(request.title), request.description());
  if (request.plane.rows() == 0) return text + "(no elements)\n";
  StillRequest drawn = request;
  if (!color) drawn.display.colormap = &colormap_named("gray");
  const int per_line = color ? 2 : 1;
  const PixelSize size = picture_size(request.plane, std::max(columns, 8), per_line * std::max(lines - 4, 2));
  const StillHeatmap still = render_heatmap(drawn, size, CellSizes::one_per_pixel);
  const auto character = [&](Rgb upper, Rgb lower) {
    return color ? half_blocks(upper, lower) : plain_character(upper);
  };

  for (int y = 0; y < size.height; y += per_line) {
    for (int x = 0; x < size.width; ++x)
      text += character(still.image.at(x, y), still.image.at(x, std::min(y + 1, size.height - 1)));
    text += fmt("{}\n", color ? kReset : "");
  }
  const ColorScale& scale = still.coloring.scale;
  constexpr int kBarWidth = 20;
  std::string bar;
  for (int x = 0; x < kBarWidth; ++x) {
    const Rgb shade = still.coloring.color(value_along_bar(scale, (x + 0.5) / kBarWidth));
    bar += character(shade, shade);
  }
  text += still.statistics.finite() == 0
              ? "no finite values"
              : fmt("{} {}{} {}", short_real(scale.low), bar, color ? kReset : "", short_real(scale.high));
  if (still.statistics.nan > 0)
    text += fmt("   {} NaN ({})", with_commas(still.statistics.nan), color ? "magenta" : "N");
  if (still.statistics.infinite > 0)
    text += fmt("   {} Inf ({})", with_commas(still.statistics.infinite), color ? "+ green, - violet" : "I");
  return text + "\n";
}

}  // namespace tensorloupe
