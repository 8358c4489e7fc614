#include "core/picture/colormap.h"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <vector>

#include "core/base/embedded.h"
#include "core/base/names.h"

namespace tensorloupe {
namespace {

using Triple = std::array<double, 3>;

Triple times(const std::array<Triple, 3>& matrix, const Triple& v) {
  Triple result{};
  for (size_t i = 0; i < 3; ++i) result[i] = matrix[i][0] * v[0] + matrix[i][1] * v[1] + matrix[i][2] * v[2];
  return result;
}

// Oklab is a linear map of these cube-rooted cone responses, so blending them is blending in Oklab.
Triple to_cones(uint32_t hex) {
  Triple linear{};
  for (size_t i = 0; i < 3; ++i) {
    const double c = ((hex >> (16 - 8 * i)) & 0xFF) / 255.0;
    linear[i] = c <= 0.04045 ? c / 12.92 : std::pow((c + 0.055) / 1.055, 2.4);
  }
  Triple cones = times({{{0.4122214708, 0.5363325363, 0.0514459929},
                         {0.2119034982, 0.6806995451, 0.1073969566},
                         {0.0883024619, 0.2817188376, 0.6299787005}}},
                       linear);
  for (double& cone : cones) cone = std::cbrt(cone);
  return cones;
}

Rgb from_cones(Triple cones) {
  for (double& cone : cones) cone = cone * cone * cone;
  const Triple linear = times({{{4.0767416621, -3.3077115913, 0.2309699292},
                                {-1.2684380046, 2.6097574011, -0.3413193965},
                                {-0.0041960863, -0.7034186147, 1.7076147010}}},
                              cones);
  const auto channel = [](double c) {
    c = c <= 0.0031308 ? 12.92 * c : 1.055 * std::pow(c, 1 / 2.4) - 0.055;
    return static_cast<uint8_t>(std::lround(255 * std::clamp(c, 0.0, 1.0)));
  };
  return {channel(linear[0]), channel(linear[1]), channel(linear[2])};
}

Colormap parse_colormap(const std::string& line) {
  std::istringstream words(line);
  Colormap map;
  std::string kind;
  words >> map.name >> kind >> std::hex;
  map.diverging = kind == "diverging";
  std::vector<Triple> stops;
  for (uint32_t hex = 0; words >> hex;) stops.push_back(to_cones(hex));

  for (int shade = 0; shade < kGradientShades; ++shade) {
    const double place = shade * static_cast<double>(stops.size() - 1) / (kGradientShades - 1);
    const size_t stop = std::min(static_cast<size_t>(place), stops.size() - 2);
    Triple blend{};
    for (size_t i = 0; i < 3; ++i)
      blend[i] = std::lerp(stops[stop][i], stops[stop + 1][i], place - static_cast<double>(stop));
    map.palette[shade] = from_cones(blend);
  }
  map.palette[kNanShade] = kNanColor;
  map.palette[kPositiveInfinityShade] = kPositiveInfinityColor;
  map.palette[kNegativeInfinityShade] = kNegativeInfinityColor;
  return map;
}

}  // namespace

std::span<const Colormap> all_colormaps() {
  static const std::vector<Colormap> maps = [] {
    std::vector<Colormap> result;
    std::istringstream lines{std::string(embedded::colormaps())};
    for (std::string line; std::getline(lines, line);) {
      if (!line.empty() && !line.starts_with('#')) result.push_back(parse_colormap(line));
    }
    return result;
  }();
  return maps;
}

const Colormap& colormap_named(std::string_view name) { return row_named(all_colormaps(), name, "colour map"); }

}  // namespace tensorloupe
