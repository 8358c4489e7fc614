#include "core/analysis/check/model_map.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "core/analysis/roles.h"

namespace tensorloupe {
namespace {

constexpr auto kStatistics = std::to_array<MapStatistic>({
    {"RMS", "The root mean square.", root_mean_square},
    {"Peak", "The largest magnitude.", largest_magnitude},
    {"Peak / RMS", "High where a few values tower over the rest, which makes quantizing hard.",
     [](const Statistics& s) { return s.zeros == s.finite() ? 0 : largest_magnitude(s) / root_mean_square(s); }},
    {"Std", "The standard deviation.", [](const Statistics& s) { return s.deviation; }},
    {"Mean", "The average. Colours go by its magnitude.", [](const Statistics& s) { return s.mean; }},
    {"Zeros", "The share of values that are zero.",
     [](const Statistics& s) { return static_cast<double>(s.zeros) / std::max(static_cast<double>(s.count), 1.0); }},
});

void set_ratios(std::vector<ModelMap::Cell>& cells) {
  std::vector<double> values;
  values.reserve(cells.size());
  for (const ModelMap::Cell& cell : cells) values.push_back(std::abs(cell.value));
  std::ranges::sort(values);
  const double lower = values[(values.size() - 1) / 2];
  const double upper = values[values.size() / 2];
  const double median = lower > 0 && lower < upper ? std::sqrt(lower) * std::sqrt(upper) : upper;
  for (ModelMap::Cell& cell : cells)
    cell.ratio = cells.size() == 1 ? std::nan("") : std::abs(cell.value) == median ? 1 : std::abs(cell.value) / median;
}

}  // namespace

std::span<const MapStatistic> all_map_statistics() { return kStatistics; }

ModelMap::ModelMap(std::span<const NamedTensor> tensors, std::span<const std::optional<double>> values) {
  std::vector<std::pair<size_t, LayerName>> names;
  std::set<int64_t> numbers;
  for (size_t index = 0; index < std::min(tensors.size(), values.size()); ++index) {
    if (!values[index]) continue;
    names.emplace_back(index, LayerName(tensors[index].name));
    if (names.back().second.layer) numbers.insert(*names.back().second.layer);
  }
  layers.assign(numbers.begin(), numbers.end());
  std::ranges::stable_partition(names, [](const auto& entry) { return entry.second.layer.has_value(); });
  std::map<std::string_view, size_t> rows;
  for (const auto& [index, name] : names) {
    const auto [row, is_new] = rows.try_emplace(name.role, roles.size());
    if (is_new) roles.push_back({name.role, {}});
    const auto column = name.layer ? std::ranges::lower_bound(layers, *name.layer) : layers.end();
    roles[row->second].cells.push_back({index, static_cast<size_t>(column - layers.begin()), *values[index], 1});
  }
  for (Role& role : roles) set_ratios(role.cells);
}

}  // namespace tensorloupe
