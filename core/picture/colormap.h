#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "core/compute/color_scale.h"

namespace tensorloupe {

struct Rgb {
  uint8_t red = 0;
  uint8_t green = 0;
  uint8_t blue = 0;

  bool is_light() const { return 299 * red + 587 * green + 114 * blue > 135'000; }
  bool operator==(const Rgb&) const = default;
};

// Far from every colour of every map.
inline constexpr Rgb kNanColor{255, 0, 255};
inline constexpr Rgb kPositiveInfinityColor{0, 255, 0};
inline constexpr Rgb kNegativeInfinityColor{130, 70, 255};

struct Colormap {
  std::string name;
  bool diverging = false;
  std::array<Rgb, kShades> palette;
};

std::span<const Colormap> all_colormaps();
const Colormap& colormap_named(std::string_view name);

}  // namespace tensorloupe
