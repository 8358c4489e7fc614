#include "core/analysis/check/implausible.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/analysis/pass.h"
#include "core/analysis/roles.h"
#include "core/base/names.h"
#include "core/compute/picking.h"

namespace tensorloupe {
namespace {

// Buffers of these kinds are far smaller.
constexpr int64_t kMostListed = int64_t{1} << 20;

int64_t count_from(const Tensor& tensor, double magnitude) {
  return find_matches(tensor, {ValueTest::For::finite_from, magnitude}, 0).count;
}

Finding of_whole(Severity severity, std::string message, const Statistics& statistics) {
  return {.kind = Fault::implausible, .severity = severity, .message = std::move(message), .count = statistics.count};
}

std::optional<Finding> find_junk(std::string_view name, const Tensor& tensor, const Statistics& statistics) {
  constexpr double kJunk = 1e12;
  constexpr int64_t kFewestForJunk = 4;  // Fewer are spikes, which f16_overflow reports.
  constexpr double kVanished = 1e-8;
  const double peak = largest_magnitude(statistics);
  if (!is_named_parameter(name)) return std::nullopt;
  if (peak >= kJunk && count_from(tensor, kJunk) >= kFewestForJunk) {
    return cell_finding(Fault::implausible, Severity::error, tensor, {ValueTest::For::finite_from, kJunk},
                        fmt("from 1e12 up to {}, as in memory that was never written", short_real(peak)));
  }
  if (!is_named_weight(name) || long_axes(tensor.layout.shape) < 2) return std::nullopt;
  if (peak > 0 && peak < kVanished) {
    return of_whole(Severity::warning,
                    fmt("No value is above {}{}.", short_real(peak, 2),
                        tensor.dtype == DType::bf16 ? ", as when f16 bytes are labelled bf16" : ""),
                    statistics);
  }
  // Read as f16, every bf16 from 1e-9 to 2 falls between 0.125 and 2.
  constexpr int64_t kFewestToTell = 64;
  const bool may_be_bf16 =
      tensor.dtype == DType::f16 && statistics.count >= kFewestToTell && peak < 2.2 && statistics.deviation > 0.5;
  if (!may_be_bf16 || 100 * count_from(tensor, 0.5) < 97 * statistics.count ||
      4 * count_from(tensor, peak) > statistics.count)
    return std::nullopt;
  return of_whole(Severity::warning,
                  "Its values are near ±1 and none is near zero, as when bf16 bytes are labelled f16.", statistics);
}

// `describe` gets the first position that `is_wrong`, and its value.
template <class IsWrong, class Describe>
std::optional<Finding> find_wrong(const Tensor& tensor, Severity severity, const IsWrong& is_wrong,
                                  const Describe& describe) {
  if (tensor.layout.count() > kMostListed) return std::nullopt;
  std::vector<int64_t> positions(tensor.layout.count());
  std::iota(positions.begin(), positions.end(), 0);
  const std::vector<double> values = values_at(tensor, positions);
  std::erase_if(positions, [&](int64_t at) { return !is_wrong(at, values[at]); });
  if (positions.empty()) return std::nullopt;
  Finding finding{.kind = Fault::implausible, .severity = severity, .count = std::ssize(positions)};
  for (const int64_t at : std::span(positions).first(std::min(positions.size(), Finding::kMostCells)))
    finding.cells.push_back(unravel(at, tensor.layout.shape));
  finding.message = fmt("{} of {} {}", with_commas(finding.count), counted(tensor.layout.count(), "value"),
                        describe(positions.front(), values[positions.front()]));
  return finding;
}

std::optional<Finding> find_negative_variance(std::string_view name, const Tensor& tensor,
                                              const Statistics& statistics) {
  if (!is_named_variance(name) || statistics.min.value() >= 0) return std::nullopt;
  return find_wrong(
      tensor, Severity::error, [](int64_t, double value) { return value < 0; },
      [&](int64_t, double) {
        return fmt("are negative, down to {}. A variance cannot be, and its square root is NaN.",
                   to_text(statistics.min));
      });
}

std::optional<Finding> find_damaged_positions(std::string_view name, const Tensor& tensor) {
  // A batch's own ids may start again. Those that a model keeps count up.
  if (!name.ends_with(".position_ids") || !mentions(name, {"emb"}) || long_axes(tensor.layout.shape) != 1)
    return std::nullopt;
  const double first = std::round(values_at(tensor, std::array<int64_t, 1>{}).front());
  return find_wrong(
      tensor, Severity::warning, [&](int64_t at, double value) { return value != first + static_cast<double>(at); },
      [&](int64_t at, double value) {
        return fmt("do not count up in whole numbers: the first is {} where {} is due, as after a merge or a cast.",
                   short_real(value, 9), first + static_cast<double>(at));
      });
}

struct Peer {
  size_t tensor;
  double size;
};

double median_size(std::vector<Peer> peers) {
  std::ranges::sort(peers, {}, &Peer::size);
  return std::sqrt(peers[(peers.size() - 1) / 2].size) * std::sqrt(peers[peers.size() / 2].size);
}

double times_apart(double a, double b) { return std::max(a / b, b / a); }

// `usual` is the size of the model's weights at large, which decides between a role's only two tensors.
void judge_peers(const std::vector<Peer>& peers, double least_ratio, double usual, std::vector<Finding>& findings) {
  constexpr double kLeastBetweenTwo = 50;
  const bool is_pair = peers.size() == 2;
  const double median = median_size(peers);
  for (size_t i = 0; i < peers.size(); ++i) {
    const double size = peers[i].size;
    const double others = is_pair ? peers[1 - i].size : median;
    if (times_apart(size, others) < (is_pair ? std::max(kLeastBetweenTwo, least_ratio) : least_ratio) ||
        (is_pair && times_apart(size, usual) < times_apart(others, usual)))
      continue;
    findings.push_back({.kind = Fault::implausible,
                        .severity = Severity::warning,
                        .message = fmt("Its RMS is {}, {} times {} than the {} of the same role in other layers.",
                                       short_real(size, 3), short_real(times_apart(size, others), 3),
                                       size > others ? "more" : "less", short_real(others, 3)),
                        .tensor = peers[i].tensor});
  }
}

}  // namespace

std::optional<Finding> find_clipped_integers(std::string_view name, const Tensor& tensor,
                                             const Statistics& statistics) {
  // A slice's end is often given as the largest integer, in a short list.
  constexpr int64_t kFewest = 8;
  const Encoding& type = info(tensor.dtype).encoding;
  const double limit = std::ldexp(1, type.bits - 1) - 1;
  if (type.kind != Kind::signed_integer || type.bits < 8 || statistics.count < kFewest ||
      largest_magnitude(statistics) < limit || statistics.min == statistics.max)
    return std::nullopt;
  // A narrow type's scale puts each group's peak at the limit.
  if (type.bits < 32 && (!is_named_parameter(name) || 4 * count_from(tensor, limit) < statistics.count))
    return std::nullopt;
  return cell_finding(Fault::implausible, Severity::warning, tensor, {ValueTest::For::finite_from, limit},
                      fmt("stuck at the limits of {}, as when a scale is too small", dtype_name(tensor.dtype)));
}

std::vector<Finding> find_implausible(const NamedTensor& named, const Tensor& tensor, const Statistics& statistics) {
  std::vector<Finding> findings;
  const auto add = [&](std::optional<Finding> finding) {
    if (finding) findings.push_back(std::move(*finding));
  };
  // Packed words may hold any bits.
  if (!named.is_packed || tensor.layout.rank() < 2) add(find_clipped_integers(named.name, tensor, statistics));
  if (named.is_packed) return findings;
  add(find_damaged_positions(named.name, tensor));
  if (!holds_reals(tensor.dtype)) return findings;
  add(find_junk(named.name, tensor, statistics));
  add(find_negative_variance(named.name, tensor, statistics));
  return findings;
}

std::vector<Finding> find_odd_scales(std::span<const NamedTensor> tensors, std::span<const TensorHealth> healths) {
  constexpr double kLeastRatio = 16;
  constexpr double kLeastRatioOfUneven = 100;
  std::map<std::pair<std::string, Shape>, std::vector<Peer>> roles;
  std::array<std::vector<Peer>, 2> by_rank;
  for (size_t index = 0; index < tensors.size(); ++index) {
    const NamedTensor& named = tensors[index];
    const TensorHealth& health = healths[index];
    const std::string_view name = named.weight_name();
    const double size = root_mean_square(health.statistics);
    // What is wrong with it already explains its size.
    const bool is_sound = std::ranges::all_of(health.findings, [](const Finding& finding) {
      return finding.severity == Severity::note || finding.kind == Fault::dead_rows ||
             finding.kind == Fault::dead_columns;
    });
    if (!is_sound || !(size > 0) || health.statistics.count < 8 || named.is_packed || is_training_state(named) ||
        !holds_reals(named.tensor.dtype) ||
        (!is_named_weight(name) && (!mentions(name, {"experts."}) || named.tensor.layout.rank() != 3)))
      continue;
    by_rank.at(long_axes(named.tensor.layout.shape) > 1 ? 1 : 0).push_back({index, size});
    if (const LayerName layer(name); layer.layer)
      roles[{layer.role, named.tensor.layout.shape}].push_back({index, size});
  }
  const auto usual = [&](size_t rank) { return by_rank.at(rank).empty() ? 0 : median_size(by_rank.at(rank)); };
  const std::array usual_sizes{usual(0), usual(1)};
  std::vector<Finding> findings;
  // An embedding or an output layer has no peers, and may well be some tens of times larger than the rest.
  constexpr double kLeastRatioWithoutPeers = 1000;
  for (const auto& [index, size] : by_rank[1]) {
    if (roles.empty() || size < kLeastRatioWithoutPeers * usual_sizes[1] || LayerName(tensors[index].name).layer)
      continue;
    findings.push_back(
        {.kind = Fault::implausible,
         .severity = Severity::warning,
         .message = fmt("Its RMS is {}, {} times more than the {} of the model's other matrices.", short_real(size, 3),
                        short_real(size / usual_sizes[1], 3), short_real(usual_sizes[1], 3)),
         .tensor = index});
  }
  for (const auto& [role, peers] : roles) {
    const bool is_matrix = long_axes(role.second) > 1;
    const bool is_uneven = !is_matrix || is_named_second_factor(role.first);
    judge_peers(peers, is_uneven ? kLeastRatioOfUneven : kLeastRatio, usual_sizes.at(is_matrix ? 1 : 0), findings);
  }
  return findings;
}

}  // namespace tensorloupe
