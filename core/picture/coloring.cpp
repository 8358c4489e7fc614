#include "core/picture/coloring.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/text.h"

namespace tensorloupe {
namespace {

using Mode = RangeRule::Mode;
constexpr double kLargest = std::numeric_limits<double>::max();

Interval whole_range(const Statistics& statistics) {
  return statistics.finite() == 0 ? Interval{} : Interval{statistics.min.value(), statistics.max.value()};
}

double reach(Interval range) { return std::max(std::abs(range.low), std::abs(range.high)); }

// The bulk, out to the true ends where those are near. Mostly constant data has no bulk.
Interval typical_range(const Spread& spread) {
  const Interval whole = whole_range(spread.statistics);
  const Interval bulk = spread.bulk;
  const double near = (bulk.high / 2 - bulk.low / 2) * (spread.statistics.finite() < 1000 ? 2 : 0.2);
  if (bulk.low == bulk.high) return whole;
  return {bulk.low - whole.low <= near ? whole.low : bulk.low, whole.high - bulk.high <= near ? whole.high : bulk.high};
}

Interval element_range(const RangeRule& rule, const Spread& elements) {
  const Statistics& statistics = elements.statistics;
  const Interval whole = whole_range(statistics);
  const double distance = rule.sigmas * statistics.deviation;
  switch (rule.mode) {
    case Mode::automatic:
      return typical_range(elements);
    case Mode::percentile:
      return elements.bulk.low < elements.bulk.high ? elements.bulk : whole;
    case Mode::sigma:
      return {std::max(statistics.mean - distance, -kLargest), std::min(statistics.mean + distance, kLargest)};
    case Mode::manual:
      return rule.manual;
    case Mode::min_max:
      break;
  }
  return whole;
}

// Noise shrinks by a constant factor with each doubling of a mean's count, hence geometric.
double blend_reach(double from, double to, double weight) {
  if (weight == 0 || to == 0) return from;
  return weight == 1 ? to : std::min(std::pow(from, 1 - weight) * std::pow(to, weight), kLargest);
}

void follow_cells(ColorScale& scale, const Spread& cells, double weight) {
  const Interval range = typical_range(cells);
  if (scale.centred) {
    // The extremes of plain noise are all about equally large. Keeping those faint leaves the structure.
    scale.high = blend_reach(scale.high, std::max(reach(range), std::min(2 * cells.quiet, kLargest)), weight);
    scale.low = -scale.high;
    scale.quiet = std::min(cells.quiet * weight, scale.high * 0.45);
  } else if (range.low < range.high) {
    scale.low = std::lerp(scale.low, range.low, weight);
    scale.high = std::lerp(scale.high, range.high, weight);
  }
}

}  // namespace

std::string RangeRule::text() const {
  return std::array<std::string, 5>{"auto", "minmax", fmt("percentile:{}", percentile), fmt("sigma:{}", sigmas),
                                    fmt("{}:{}", manual.low, manual.high)}
      .at(static_cast<size_t>(mode));
}

RangeRule RangeRule::parse(std::string_view text) {
  const size_t colon = std::min(text.find_first_of(":,"), text.size());
  const std::string_view head = text.substr(0, colon);
  const bool alone = colon == text.size();
  const double number = alone ? kLargest : parse_real(trimmed(text.substr(colon + 1))).value_or(std::nan(""));
  RangeRule rule;
  if (text == "auto") return rule;
  if (text == "minmax") return {Mode::min_max};
  if (head == "percentile" && (alone || (number > 50 && number <= 100)))
    return {Mode::percentile, alone ? rule.percentile : number};
  if (head == "sigma" && (alone || (number > 0 && number <= kLargest)))
    return {.mode = Mode::sigma, .sigmas = alone ? rule.sigmas : number};
  const double low = parse_real(trimmed(head)).value_or(std::nan(""));
  if (!alone && std::isfinite(low) && std::isfinite(number) && low < number)
    return {.mode = Mode::manual, .manual = {low, number}};
  fail(
      "{} is not a range; use auto, minmax, percentile[:P] with P above 50, sigma[:K], or LOW:HIGH with LOW below HIGH",
      in_quotes(text));
}

Spread Spread::of_elements(const Tensor& tensor, double tail) {
  const Distribution distribution(tensor);
  Spread spread{distribution.statistics()};
  const int64_t finite = spread.statistics.finite();
  // Even a small tensor's range should survive one outlier.
  const int64_t least_trimmed = tail > 0 && finite >= 9 ? 1 : 0;
  spread.bulk =
      distribution.trimmed_range(std::max(least_trimmed, static_cast<int64_t>(tail * static_cast<double>(finite))));
  return spread;
}

Spread Spread::of_cells(const Tensor& cells) {
  Spread spread = of_elements(cells, 0.003);
  spread.quiet = magnitude_quantile(cells, 0.25, reach(spread.bulk));
  return spread;
}

const Colormap& choose_colormap(const DisplaySettings& settings, bool is_signed) {
  if (settings.colormap != nullptr) return *settings.colormap;
  return colormap_named(!is_signed ? "viridis" : settings.dark_background ? "icefire" : "bluered");
}

Coloring about_zero(Coloring coloring, const DisplaySettings& display) {
  if (coloring.scale.centred) return coloring;
  const double reach = std::max(std::abs(coloring.scale.low), std::abs(coloring.scale.high));
  return {{-reach, reach, true}, &choose_colormap(display, true)};
}

Coloring choose_coloring(const DisplaySettings& settings, const Spread& elements, const Spread& cells,
                         double zoomed_out) {
  const Mode mode = settings.range.mode;
  Interval range = element_range(settings.range, elements);
  if (settings.summary == Summary::rms && mode != Mode::manual && range.low < 0) range = {0, reach(range)};
  if (!(range.low < range.high)) range = reach(range) > 0 ? Interval{-reach(range), reach(range)} : Interval{-1, 1};

  const bool is_signed = range.low < 0 && range.high > 0;
  Coloring coloring{{range.low, range.high}, &choose_colormap(settings, is_signed)};
  const Kind kind = info(elements.statistics.min.dtype).encoding.kind;
  coloring.whole_numbers =
      kind != Kind::floating && settings.summary != Summary::mean && settings.summary != Summary::rms;
  ColorScale& scale = coloring.scale;
  scale.centred = is_signed && coloring.colormap->diverging;
  if (scale.centred && mode != Mode::manual) std::tie(scale.low, scale.high) = std::pair(-reach(range), reach(range));

  if (mode == Mode::automatic) {
    if (zoomed_out > 0) follow_cells(scale, cells, zoomed_out);
    constexpr double kRoom = 0.2;
    const Interval whole = whole_range(elements.statistics);
    const bool beyond = scale.centred && reach(whole) > scale.high;
    scale.room_above =
        beyond || (settings.summary == Summary::rms ? reach(whole) : whole.high) > scale.high ? kRoom : 0;
    scale.room_below = beyond ? kRoom : settings.summary != Summary::rms && whole.low < scale.low ? kRoom / 2 : 0;
  }
  if (settings.symlog) {
    scale.quiet = 0;  // Small values are what symlog is for.
    // Linear where the bulk of the values is small, however far the range reaches.
    const double typical = std::min(reach(typical_range(elements)), reach({scale.low, scale.high}));
    scale.log_knee = std::max((typical > 0 ? typical : reach(range)) / 100, std::numeric_limits<double>::min());
  }
  return coloring;
}

}  // namespace tensorloupe
