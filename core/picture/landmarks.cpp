#include "core/picture/landmarks.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/compute/memory.h"
#include "core/compute/statistics.h"

namespace tensorloupe {
namespace {

constexpr int64_t kMostOfAKind = 40;
constexpr double kSpikeDeviations = 25;

// Narrows `bins`, which is one cell, to the element that holds `wanted`; `split` summarizes a cutting of it.
template <class Split>
Bins narrow(Bins bins, double wanted, Split split) {
  while (bins.end - bins.first > 1) {
    const Bins parts = Bins::of_size(divide_up(bins.end - bins.first, 1024), bins.first, bins.end);
    const std::vector<double> values = download_values(split(parts));
    const auto found = std::ranges::find_if(values, [&](double value) { return value == wanted || std::isnan(value); });
    const int64_t part = found == values.end() ? 0 : found - values.begin();
    bins = Bins::of_size(parts.elements, parts.edge(part), parts.edge(part + 1));
  }
  return bins;
}

}  // namespace

std::vector<Landmark> find_landmarks(const Tensor& cells) {
  const Statistics statistics = compute_statistics(cells);
  const auto is_spike = [&](double value) {
    return statistics.deviation > 0 && std::abs(value - statistics.mean) > kSpikeDeviations * statistics.deviation;
  };
  const auto is_rare = [](int64_t count) { return count > 0 && count <= kMostOfAKind; };
  if (!is_rare(statistics.nan) && !is_rare(statistics.infinite) && !is_spike(statistics.min.value()) &&
      !is_spike(statistics.max.value())) {
    return {};
  }
  const std::vector<double> values = download_values(cells);
  const int64_t columns = cells.layout.shape[1];
  std::array<std::vector<Landmark>, 3> kinds;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (std::isfinite(values[i]) && !is_spike(values[i])) continue;
    std::vector<Landmark>& kind = kinds[std::isnan(values[i]) ? 2 : std::isinf(values[i]) ? 1 : 0];
    if (std::ssize(kind) <= kMostOfAKind) kind.push_back({{i / columns, i % columns}, values[i]});
  }
  std::vector<Landmark> landmarks;
  for (const std::vector<Landmark>& kind : kinds) {
    if (is_rare(std::ssize(kind))) landmarks.insert(landmarks.end(), kind.begin(), kind.end());
  }
  return landmarks;
}

PlanePoint pinpoint(const Tensor& tensor, const Plane& plane, const Bins& rows, const Bins& columns, Summary summary) {
  if (summary == Summary::mean || summary == Summary::rms) summary = Summary::extreme;
  const double wanted = download_values(plane.summarize(tensor, rows, columns, summary)).front();
  const Bins row =
      narrow(rows, wanted, [&](const Bins& parts) { return plane.summarize(tensor, parts, columns, summary); });
  const Bins column =
      narrow(columns, wanted, [&](const Bins& parts) { return plane.summarize(tensor, row, parts, summary); });
  return {row.first, column.first};
}

}  // namespace tensorloupe
