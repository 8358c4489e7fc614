#include "core/analysis/check/tensor_health.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/check/duplicates.h"
#include "core/analysis/check/implausible.h"
#include "core/analysis/check/line_faults.h"
#include "core/analysis/check/zero_runs.h"
#include "core/analysis/pass.h"
#include "core/analysis/roles.h"
#include "core/base/text.h"
#include "core/compute/picking.h"
#include "core/tensor/encoding.h"

namespace tensorloupe {

int64_t long_axes(const Shape& shape) {
  return std::ranges::count_if(shape, [](int64_t size) { return size > 1; });
}

Finding cell_finding(Fault kind, Severity severity, const Tensor& tensor, const ValueTest& test,
                     std::string_view what) {
  const Matches matches = find_matches(tensor, test, Finding::kMostCells);
  Finding finding{.kind = kind, .severity = severity, .count = matches.count};
  for (const int64_t position : matches.first_positions)
    finding.cells.push_back(unravel(position, tensor.layout.shape));
  const std::string first = index_text(finding.cells.at(0));
  if (tensor.layout.count() == 1) {
    finding.message = fmt("The value is {}.", what);
  } else if (matches.count == tensor.layout.count()) {
    finding.message = fmt("All {} are {}.", counted(matches.count, "value"), what);
  } else {
    finding.message = matches.count == 1
                          ? fmt("The value at {} is {}.", first, what)
                          : fmt("{} are {}; the first is at {}.", counted(matches.count, "value"), what, first);
  }
  return finding;
}

namespace {

std::optional<Finding> uniform_finding(std::string_view name, const Tensor& tensor, const Statistics& statistics) {
  const double value = statistics.min.value();
  const bool is_matrix = long_axes(tensor.layout.shape) >= 2;
  const bool starts_so = value == 0 ? is_named_bias(name) : value == 1 && (!is_matrix || is_named_norm(name));
  if (statistics.count < 2 || starts_so || is_named_table(name)) return std::nullopt;
  // Counters, ids and zero points are often uniform, but the codes of a quantized weight are not.
  if (!holds_reals(tensor.dtype) && (!is_matrix || !is_named_weight(name))) return std::nullopt;
  return Finding{
      .kind = value == 0 ? Fault::all_zero : Fault::constant,
      .severity = is_matrix || (is_named_weight(name) && (value == 0 || is_named_norm(name))) ? Severity::warning
                                                                                              : Severity::note,
      .message =
          fmt("All {} are {}.", counted(statistics.count, "value"), value == 0 ? "zero" : to_text(statistics.min)),
      .count = statistics.count};
}

// Whether every finite value that is not zero is `value`, which is the least or the greatest.
bool has_only_zero_and(double value, const Tensor& tensor, const Statistics& statistics) {
  return find_matches(tensor, {ValueTest::For::finite_from, std::abs(value)}, 0).count ==
         statistics.finite() - statistics.zeros;
}

}  // namespace

double root_mean_square(const Statistics& statistics) { return std::hypot(statistics.mean, statistics.deviation); }

double largest_magnitude(const Statistics& statistics) {
  return statistics.finite() == 0 ? 0 : std::max(std::abs(statistics.min.value()), std::abs(statistics.max.value()));
}

bool is_mask(std::string_view name, const Tensor& tensor, const Statistics& statistics) {
  constexpr double kMaskedOut = -1e4;
  if (statistics.nan > 0 || statistics.count == 0) return false;
  // A real bias may be called attn.bias too, but it is a vector.
  const bool is_named = is_named_mask(name) && (!name.ends_with(".bias") || tensor.layout.rank() != 1);
  if (!is_named && (is_named_weight(name) || (is_named_bias(name) && tensor.layout.rank() < 2)) &&
      (statistics.infinite > 0 || is_named_norm(name)))
    return false;
  const double low = statistics.finite() > 0 ? statistics.min.value() : 0;
  const double high = statistics.finite() > 0 ? statistics.max.value() : 0;
  if (statistics.infinite == 0 && low >= 0 && (high == 0 || high == 1))
    return (is_named || (low == 0 && high == 1)) && (high == 0 || has_only_zero_and(1, tensor, statistics));
  const Shape& shape = tensor.layout.shape;
  const int64_t masked = statistics.count - statistics.zeros;
  const bool is_half_of_a_square = shape.size() >= 2 && shape.back() == shape[shape.size() - 2] &&
                                   4 * masked >= statistics.count && 4 * statistics.zeros >= statistics.count;
  if (high > 0 || (low < 0 && low > 0.99 * kMaskedOut) || (!is_named && !is_half_of_a_square)) return false;
  if (statistics.infinite > 0 && find_element(tensor, {Search::For::value, Element::nearest(DType::f64, kInfinity)}))
    return false;
  return low == 0 || has_only_zero_and(low, tensor, statistics);
}

TensorHealth examine(const NamedTensor& named, const Tensor& tensor) {
  const std::optional<Survey> survey = is_training_state(named) ? std::nullopt : survey_of(tensor);
  TensorHealth health{named.tensor, survey ? survey->statistics : compute_statistics(tensor)};
  const Statistics& statistics = health.statistics;
  if (statistics.count == 0) return health;
  std::vector<Finding>& findings = health.findings;
  const std::string& name = named.weight_name();
  if (is_mask(name, tensor, statistics)) return health;
  if (statistics.nan > 0)
    findings.push_back(cell_finding(Fault::nan, Severity::error, tensor, {ValueTest::For::nan}, "NaN"));
  if (statistics.infinite > 0)
    findings.push_back(cell_finding(Fault::inf, Severity::error, tensor, {ValueTest::For::infinity}, "infinite"));
  // An optimizer's moments are tiny, uneven and often zero.
  if (is_training_state(named) || statistics.finite() == 0) return health;

  std::vector<Finding> implausible = find_implausible(named, tensor, statistics);
  if (auto hole =
          find_zero_run(named, tensor, statistics, survey ? survey->lines.front() : std::span<const LineSums>()))
    implausible.push_back(std::move(*hole));
  findings.insert(findings.end(), implausible.begin(), implausible.end());
  // Junk would give every other finding too.
  if (!implausible.empty() && largest_magnitude(statistics) >= kF16Overflow) return health;
  // Scales and the like are uniform, uneven or equal as they please.
  if (named.is_packed && !holds_codes(named) && statistics.zeros < statistics.count) return health;

  const bool is_real = holds_reals(tensor.dtype);
  if (const double peak = largest_magnitude(statistics); is_real && peak >= kF16Overflow) {
    findings.push_back(cell_finding(Fault::f16_overflow, Severity::warning, tensor,
                                    {ValueTest::For::finite_from, kF16Overflow},
                                    fmt("too large for f16 (up to {}, against 65504)", short_real(peak))));
  }
  if (statistics.min == statistics.max) {
    const bool is_uniform =
        statistics.finite() == statistics.count && (!is_complex(tensor.dtype) || statistics.zeros > 0);
    if (auto finding = is_uniform ? uniform_finding(name, tensor, statistics) : std::nullopt)
      findings.push_back(std::move(*finding));
    return health;
  }
  if (is_named_table(name)) return health;
  if (is_real)
    std::ranges::move(find_line_faults(name, tensor, survey ? &*survey : nullptr), std::back_inserter(findings));
  if (auto copies = is_real && is_stack(name, tensor.layout.shape) && tensor.layout.strides.front() != 0
                        ? find_duplicate_slices(tensor)
                        : std::nullopt)
    findings.push_back(std::move(*copies));
  constexpr int64_t kFewestToCopy = 8;
  if (statistics.count >= kFewestToCopy && (is_real || long_axes(tensor.layout.shape) >= 2)) {
    health.fingerprint = fingerprint_of(tensor);
    health.fingerprint.insert(health.fingerprint.end(),
                              {statistics.min.value(), statistics.max.value(), static_cast<double>(statistics.zeros)});
  }
  return health;
}

}  // namespace tensorloupe
