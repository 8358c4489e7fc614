#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/compute/color_scale.h"
#include "core/picture/camera.h"

namespace tensorloupe {

struct Tick {
  double place;
  std::string label;
};

// Round indices, at least `spacing` pixels apart; `place` is the pixel at the element's middle.
std::vector<Tick> index_ticks(const AxisCamera& axis, double spacing);
// As index_ticks; but along an axis with several tiles, they mark tiles and give the indices that choose them.
std::vector<Tick> ruler_ticks(const Plane& plane, bool rows, const AxisCamera& axis, double spacing);

// The value at `place` along a colour bar, from 0 at the low end to 1 at the high end.
double value_along_bar(const ColorScale& scale, double place);
// At most `most` round values; `place` is along the bar.
std::vector<Tick> value_ticks(const ColorScale& scale, int most, bool whole_numbers = false);

}  // namespace tensorloupe
