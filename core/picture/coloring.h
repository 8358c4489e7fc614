#pragma once

#include <string_view>

#include "core/compute/bins.h"
#include "core/compute/complex.h"
#include "core/compute/distribution.h"
#include "core/picture/colormap.h"

// Choosing the colours that suit a tensor.
namespace tensorloupe {

struct RangeRule {
  enum class Mode : uint8_t { automatic, min_max, percentile, sigma, manual };

  // auto, minmax, percentile[:P], sigma[:K] or LOW:HIGH.
  static RangeRule parse(std::string_view text);
  std::string text() const;
  // The share of the values to leave out at each end.
  double tail() const { return mode == Mode::percentile ? (100 - percentile) / 100 : 0.001; }

  Mode mode = Mode::automatic;
  double percentile = 99;
  double sigmas = 3;
  Interval manual{-1, 1};
};

struct DisplaySettings {
  const Colormap* colormap = nullptr;  // Null chooses by the signs of the data.
  Summary summary = Summary::extreme;
  RangeRule range;
  bool symlog = false;
  bool dark_background = true;
  ComplexPart part = ComplexPart::magnitude;
};

// How some values are spread: a tensor's elements, or a picture's cells.
struct Spread {
  static Spread of_elements(const Tensor& tensor, double tail);
  static Spread of_cells(const Tensor& cells);

  Statistics statistics;
  Interval bulk;
  double quiet = 0;  // The lower quartile of the cells' magnitudes.
};

struct Coloring {
  Rgb color(double value) const { return colormap->palette[scale.shade(value)]; }
  bool operator==(const Coloring&) const = default;

  ColorScale scale;
  const Colormap* colormap = nullptr;
  bool whole_numbers = false;
};

const Colormap& choose_colormap(const DisplaySettings& settings, bool is_signed);

// For a difference: none is the middle of the map, even if all the values have one sign.
Coloring about_zero(Coloring coloring, const DisplaySettings& display);

// Summaries are spread differently from elements, so the automatic range follows the zoom: `zoomed_out` runs from 0,
// where cells are elements, to 1, where they are those that `cells` describes.
Coloring choose_coloring(const DisplaySettings& settings, const Spread& elements, const Spread& cells,
                         double zoomed_out);

}  // namespace tensorloupe
