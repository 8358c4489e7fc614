#include "core/analysis/quantize/candidates.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/analysis/check/tensor_health.h"
#include "core/analysis/compare/explain.h"
#include "core/analysis/pass.h"
#include "core/analysis/roles.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

bool is_weight_matrix(const NamedTensor& named) {
  return holds_reals(named.tensor.dtype) && long_axes(named.tensor.layout.shape) >= 2 && !is_training_state(named) &&
         !is_named_mask(named.name) && !is_named_table(named.name) && named.tensor.layout.count() > 0;
}

std::string reason_against(const QuantReport& report) {
  return report.skipped.empty() ? "some values overflow" : report.skipped;
}

std::string size_text(double bytes) { return short_bytes(std::llround(bytes)); }

}  // namespace

std::vector<QuantScheme> usual_candidates() {
  std::vector<QuantScheme> schemes;
  for (const char* name : {"q8_0", "q6_k", "q5_k", "q5_0", "q4_k", "q4_0", "nf4", "mxfp4"})
    schemes.push_back(QuantScheme::named(name));
  return schemes;
}

std::string QuantMix::text(std::span<const size_t> tensors, std::span<const QuantScheme> schemes) const {
  std::map<std::optional<size_t>, int64_t> counts;
  for (const size_t tensor : tensors) ++counts[choices[tensor]];
  std::vector<std::pair<std::optional<size_t>, int64_t>> commonest(counts.begin(), counts.end());
  std::ranges::stable_sort(commonest, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> parts;
  parts.reserve(commonest.size());
  for (const auto& [scheme, count] : commonest)
    parts.push_back((scheme ? schemes[*scheme].name() : "as stored") + (counts.size() > 1 ? fmt(" ×{}", count) : ""));
  return join(parts, ", ");
}

QuantCandidates::QuantCandidates(const TensorFile& file, std::vector<QuantScheme> schemes, TensorCache& cache)
    : schemes_(std::move(schemes)),
      reports_(try_quantizing(file.tensors, schemes_, cache)),
      entries_(file.tensors.size()) {
  std::set<std::tuple<const LazyStorage*, int64_t, Shape>> seen;
  std::map<std::string, size_t> roles;
  std::map<int64_t, std::vector<size_t>> layers;
  for (const auto& [index, name] : weights_of(file)) {
    const NamedTensor& named = file.tensors[index];
    const Layout& layout = named.tensor.layout;
    if (!seen.emplace(named.tensor.storage.get(), layout.offset, layout.shape).second) continue;  // It is tied.
    const int64_t stored =
        named.decoded_by ? named.tensor.storage->input_bytes() : memory_bytes(named.tensor.dtype, layout.count());
    Entry& entry = entries_[index] = {std::string(name), static_cast<double>(layout.count()),
                                      static_cast<double>(stored), std::vector<double>(schemes_.size())};
    values_ += entry.values;
    if (!is_weight_matrix(named)) continue;
    matrices_.push_back(index);
    matrix_values_ += entry.values;
    quantized_ += 8 * entry.stored_bytes < 16 * entry.values ? 1 : 0;
    for (size_t scheme = 0; scheme < schemes_.size(); ++scheme) {
      if (suits(scheme, index)) entry.bytes[scheme] = schemes_[scheme].bits_per_value(layout.shape) * entry.values / 8;
    }
    const RoleName role(name);
    const auto [known, is_new] = roles.try_emplace(role.role, roles_.size());
    if (is_new) roles_.push_back({role.role, {}});
    roles_[known->second].matrices.push_back(index);
    if (role.layer) layers[*role.layer].push_back(index);
  }
  for (auto& [layer, matrices] : layers) layers_.push_back({std::to_string(layer), std::move(matrices)});
  find_frontier();
}

bool QuantCandidates::suits(size_t scheme, size_t matrix) const {
  const QuantReport& report = reports_[scheme][matrix];
  return report.skipped.empty() && report.sums.nonfinite == 0;
}

int64_t QuantCandidates::unsuited(size_t scheme) const {
  return std::ranges::count_if(matrices_, [&](size_t matrix) { return !suits(scheme, matrix); });
}

double QuantCandidates::squares(std::optional<size_t> scheme, size_t matrix) const {
  return scheme ? std::pow(reports_[*scheme][matrix].sums.relative_error(), 2) * entries_[matrix].values : 0;
}

double QuantCandidates::bytes_as(std::optional<size_t> scheme, size_t matrix) const {
  return scheme ? entries_[matrix].bytes[*scheme] : entries_[matrix].stored_bytes;
}

QuantOutcome QuantCandidates::outcome_of(const std::vector<std::optional<size_t>>& choices) const {
  QuantOutcome outcome;
  for (size_t index = 0; index < entries_.size(); ++index) {
    outcome.bytes += bytes_as(choices[index], index);
    outcome.error += squares(choices[index], index) / std::max(matrix_values_, 1.0);
  }
  outcome.error = std::sqrt(outcome.error);
  return outcome;
}

QuantOutcome QuantCandidates::outcome(size_t scheme) const {
  std::vector<std::optional<size_t>> choices(entries_.size());
  for (const size_t matrix : matrices_) {
    if (suits(scheme, matrix)) choices[matrix] = scheme;
  }
  return outcome_of(choices);
}

std::optional<double> QuantCandidates::error_in(size_t scheme, std::span<const size_t> matrices) const {
  double sum = 0;
  double values = 0;
  for (const size_t matrix : matrices) {
    if (!suits(scheme, matrix)) continue;
    sum += squares(scheme, matrix);
    values += entries_[matrix].values;
  }
  return values > 0 ? std::optional(std::sqrt(sum / values)) : std::nullopt;
}

// Each matrix goes along the lower hull of its own sizes and errors, and the steepest steps of all are taken first.
void QuantCandidates::find_frontier() {
  smallest_.resize(entries_.size());
  const auto steepness = [](const Upgrade& upgrade) { return upgrade.gain / upgrade.bytes; };
  for (const size_t matrix : matrices_) {
    std::vector<std::optional<size_t>> options{std::nullopt};
    for (size_t scheme = 0; scheme < schemes_.size(); ++scheme) {
      if (suits(scheme, matrix)) options.emplace_back(scheme);
    }
    std::ranges::stable_sort(options, {}, [&](std::optional<size_t> scheme) {
      return std::pair(bytes_as(scheme, matrix), squares(scheme, matrix));
    });
    smallest_[matrix] = options.front();
    for (std::optional<size_t> now = options.front();;) {
      Upgrade best{matrix, now, 1, 0};
      for (const std::optional<size_t> next : options) {
        const Upgrade upgrade{matrix, next, bytes_as(next, matrix) - bytes_as(now, matrix),
                              squares(now, matrix) - squares(next, matrix)};
        if (upgrade.bytes > 0 && steepness(upgrade) > steepness(best)) best = upgrade;
      }
      if (best.scheme == std::exchange(now, best.scheme)) break;
      upgrades_.push_back(best);
    }
  }
  std::ranges::stable_sort(upgrades_, std::greater(), steepness);
  // From the exact end, since taking large gains from a sum would leave their rounding in its small rest.
  frontier_.assign(upgrades_.size() + 1, mix_at(upgrades_.size()).outcome);
  for (size_t place = upgrades_.size(); place-- > 0;) {
    const QuantOutcome& next = frontier_[place + 1];
    frontier_[place] = {next.bytes - upgrades_[place].bytes,
                        std::sqrt(next.error * next.error + upgrades_[place].gain / matrix_values_)};
  }
  std::pair<int64_t, double> finest{INT64_MIN, 0};
  for (size_t scheme = 0; scheme < schemes_.size(); ++scheme)
    finest = std::max(finest, {-unsuited(scheme), outcome(scheme).bytes});
  while (frontier_.size() > 1 && frontier_.back().bytes > finest.second + 0.5) frontier_.pop_back();
}

QuantMix QuantCandidates::mix_at(size_t place_on_frontier) const {
  QuantMix mix{{}, smallest_};
  for (const Upgrade& upgrade : std::span(upgrades_).first(place_on_frontier))
    mix.choices[upgrade.matrix] = upgrade.scheme;
  mix.outcome = outcome_of(mix.choices);
  return mix;
}

QuantMix QuantCandidates::mix_within(double bytes) const {
  double room = bytes - frontier_.front().bytes;
  QuantMix mix{{}, smallest_};
  // What a large matrix cannot use is left to the smaller ones.
  for (const Upgrade& upgrade : upgrades_) {
    const double more =
        bytes_as(upgrade.scheme, upgrade.matrix) - bytes_as(mix.choices[upgrade.matrix], upgrade.matrix);
    if (more > room) continue;
    room -= more;
    mix.choices[upgrade.matrix] = upgrade.scheme;
  }
  mix.outcome = outcome_of(mix.choices);
  return mix;
}

std::string QuantCandidates::outcome_text(const QuantOutcome& outcome) const {
  return fmt("{} ({} bits a value) with an error of {}", size_text(outcome.bytes),
             short_real(bits_per_value(outcome), 3), percent_text(outcome.error));
}

std::string QuantCandidates::unsuited_text(size_t scheme) const {
  const auto first = std::ranges::find_if(matrices_, [&](size_t matrix) { return !suits(scheme, matrix); });
  if (first == matrices_.end()) return "";
  const std::string why = fmt("{}: {}", printable(entries_[*first].name), reason_against(reports_[scheme][*first]));
  if (unsuited(scheme) == std::ssize(matrices_)) return fmt("{} suits no matrix ({}).", schemes_[scheme].name(), why);
  return fmt("{} does not suit {} of {} matrices, which stay as they are ({}).", schemes_[scheme].name(),
             with_commas(unsuited(scheme)), with_commas(std::ssize(matrices_)), why);
}

std::string QuantCandidates::caveat() const {
  if (quantized_ == 0) return "";
  return fmt(" {} quantized already, and errors are on top of that.",
             quantized_ == std::ssize(matrices_) ? "It is" : fmt("{} of the matrices are", with_commas(quantized_)));
}

std::string QuantCandidates::sentence(size_t scheme) const {
  const std::string name = schemes_[scheme].has_levels() ? schemes_[scheme].name() : schemes_[scheme].text();
  if (matrices_.empty()) return "There are no weight matrices, so the model's size would stay.";
  const int64_t left = unsuited(scheme);
  if (left == std::ssize(matrices_)) return unsuited_text(scheme);
  const size_t worst =
      std::ranges::max(matrices_, {}, [&](size_t matrix) { return error_in(scheme, {&matrix, 1}).value_or(-1); });
  std::string text = fmt("As {} it takes {}", name, outcome_text(outcome(scheme)));
  if (std::ssize(matrices_) > left + 1 && squares(scheme, worst) > 0) {
    text += fmt("; the worst matrix is {}, at {}", printable(entries_[worst].name),
                percent_text(reports_[scheme][worst].sums.relative_error()));
  }
  return (left == 0 ? "" : unsuited_text(scheme) + " ") + text + "." + caveat();
}

std::string QuantCandidates::sentence(const QuantMix& mix) const {
  if (matrices_.empty()) return sentence(0);
  return fmt("The best mix takes {}: {}.", outcome_text(mix.outcome), mix.text(matrices_, schemes_)) + caveat();
}

}  // namespace tensorloupe
