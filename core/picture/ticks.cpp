#include "core/picture/ticks.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"

namespace tensorloupe {
namespace {

// The next 1, 2 or 5 times a power of ten.
double round_step(double least) {
  const double power = std::pow(10.0, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

// Calls add(element) for the visible multiples of a round number of `unit`s.
template <class Add>
void for_each_round_element(const AxisCamera& axis, int64_t unit, double spacing, Add add) {
  const double least = std::max(1.0, spacing * axis.step / static_cast<double>(unit));
  // Sizes are mostly multiples of powers of two, and so is the structure worth measuring.
  const auto step =
      unit * std::llround(axis.extent / unit % 16 == 0 ? std::exp2(std::ceil(std::log2(least))) : round_step(least));
  for (int64_t element = axis.first_visible() / step * step; element < std::min(axis.end_visible(), axis.extent);
       element += step)
    add(element);
}

std::vector<Tick> visible_only(std::vector<Tick> ticks, const AxisCamera& axis) {
  std::erase_if(ticks, [&](const Tick& tick) { return tick.place < 0 || tick.place > axis.pixels; });
  return ticks;
}

std::vector<double> decades(const ColorScale& scale) {
  std::vector<double> values{0};
  const auto top = static_cast<int>(std::floor(std::log10(std::max(std::abs(scale.low), std::abs(scale.high)))));
  for (int power = top; power >= std::log10(scale.log_knee); --power) {
    values.insert(values.end(), {std::pow(10.0, power), -std::pow(10.0, power)});
  }
  values.insert(values.end(), {scale.low, scale.high});
  return values;
}

}  // namespace

std::vector<Tick> index_ticks(const AxisCamera& axis, double spacing) {
  std::vector<Tick> ticks;
  for_each_round_element(axis, 1, spacing, [&](int64_t element) {
    ticks.push_back({axis.pixel_at(static_cast<double>(element) + 0.5), std::to_string(element)});
  });
  return visible_only(std::move(ticks), axis);
}

std::vector<Tick> ruler_ticks(const Plane& plane, bool rows, const AxisCamera& axis, double spacing) {
  const int64_t tile = rows ? plane.tile_height() : plane.tile_width();
  if (const LineOrder* order = plane.order(rows)) {
    std::vector<Tick> ticks;
    for_each_round_element(axis, 1, spacing, [&](int64_t place) {
      ticks.push_back({axis.pixel_at(static_cast<double>(place) + 0.5), std::to_string(order->line_at[place])});
    });
    return visible_only(std::move(ticks), axis);
  }
  if (tile == axis.extent) return index_ticks(axis, spacing);
  if (1 / axis.step >= spacing && static_cast<double>(tile) / axis.step > axis.pixels / 3.0) {
    // So close up, the place within the tile says more.
    std::vector<Tick> ticks = index_ticks(axis, 0);
    for (Tick& tick : ticks) tick.label = std::to_string(axis.nearest_element(static_cast<int>(tick.place)) % tile);
    return ticks;
  }
  const auto index_at = [&](int64_t element) {
    return plane.index_at(rows ? PlanePoint{element, 0} : PlanePoint{0, element});
  };
  const Index first = index_at(0);
  const Index last = index_at(axis.extent - tile);
  // An axis that wraps onto several lines is counted along a line from the number at its left.
  const Index last_line = plane.index_at({plane.rows() - plane.tile_height(), 0});
  std::vector<Tick> ticks;
  for_each_round_element(axis, tile, spacing, [&](int64_t element) {
    const Index index = index_at(element);
    std::vector<std::string> varying;
    for (size_t i = 0; i < index.size(); ++i) {
      if (first[i] != last[i]) varying.push_back(fmt("{}{}", !rows && last_line[i] != first[i] ? "+" : "", index[i]));
    }
    ticks.push_back({axis.pixel_at(static_cast<double>(element) + static_cast<double>(tile) / 2), join(varying, ",")});
  });
  return visible_only(std::move(ticks), axis);
}

double value_along_bar(const ColorScale& scale, double place) {
  const double warped = std::lerp(scale.warped(scale.low), scale.warped(scale.high), place);
  if (scale.log_knee <= 0) return warped;
  return std::copysign(std::exp(std::abs(warped) + std::log(scale.log_knee)) - scale.log_knee, warped);
}

std::vector<Tick> value_ticks(const ColorScale& scale, int most, bool whole_numbers) {
  most = std::max(most, 2);
  const double step = round_step(std::max(scale.high / most - scale.low / most, whole_numbers ? 1.0 : 0.0));
  const double reach = std::max(std::abs(scale.low), std::abs(scale.high));
  const bool resolvable = step > reach * 1e-15 && std::isfinite(step);
  std::vector<double> values;
  if (scale.log_knee > 0) {
    values = decades(scale);
  } else if (resolvable) {
    for (int i = 0; i <= most; ++i) values.push_back((std::ceil(scale.low / step) + i) * step + 0.0);
  } else {
    values = {scale.low, scale.high};
  }
  const int digits = resolvable ? std::clamp(static_cast<int>(std::log10(reach / step)) + 2, 4, 17) : 17;
  std::vector<Tick> ticks;
  for (const double value : values) {
    const double place = scale.fraction(value, scale.low, scale.high);
    const auto crowds = [&](const Tick& tick) { return std::abs(tick.place - place) < 0.7 / most; };
    if (place > -1e-9 && place < 1 + 1e-9 && std::ranges::none_of(ticks, crowds))
      ticks.push_back({place, short_real(value, digits)});
  }
  if (ticks.size() < 2) ticks = {{0, short_real(scale.low, digits - 1)}, {1, short_real(scale.high, digits - 1)}};
  return ticks;
}

}  // namespace tensorloupe
