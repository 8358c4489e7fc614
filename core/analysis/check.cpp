#include "core/analysis/check.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/analysis/pass.h"
#include "core/analysis/roles.h"
#include "core/base/text.h"
#include "core/compute/pair_sums.h"

namespace tensorloupe {
namespace {

Finding duplicate_finding(std::span<const NamedTensor> tensors, size_t copy, size_t original) {
  const std::string& name = tensors[original].name;
  const bool may_be_tied = is_named_embedding(name) && is_named_embedding(tensors[copy].name);
  return {.kind = Fault::duplicate,
          .severity = may_be_tied ? Severity::note : Severity::warning,
          .message = fmt("It is an exact copy of {}{}.", printable(name),
                         may_be_tied ? ", as tied weights are once they are saved apart" : ""),
          .count = tensors[copy].tensor.layout.count(),
          .same_as = original,
          .tensor = copy};
}

void find_duplicates(std::span<const NamedTensor> tensors, TensorCache& cache, CheckReport& report) {
  std::map<std::tuple<DType, Shape, std::vector<double>>, std::vector<size_t>> alike;
  PassLoader originals(cache);
  PassLoader copies(cache);
  for (size_t index = 0; index < tensors.size(); ++index) {
    const LazyTensor& tensor = tensors[index].tensor;
    // The parts of a decoded weight speak for it.
    if (report.tensors[index].fingerprint.empty() || tensors[index].decoding) continue;
    report_progress(static_cast<int64_t>(index), std::ssize(tensors));
    const ProgressScope scope(static_cast<int64_t>(index), 1, std::ssize(tensors));
    std::vector<size_t>& earlier = alike[{tensor.dtype, tensor.layout.shape, report.tensors[index].fingerprint}];
    if (std::ranges::any_of(earlier, [&](size_t other) { return tensors[other].tensor.overlaps(tensor); })) continue;
    const auto original = std::ranges::find_if(earlier, [&](size_t other) {
      const Statistics& ours = report.tensors[index].statistics;
      // Spares reading two tensors that differ in places that the fingerprint misses.
      if (std::abs(ours.mean - report.tensors[other].statistics.mean) > 1e-12 * root_mean_square(ours)) return false;
      return sum_pair(originals.load(tensors[other].tensor), copies.load(tensor)).differing == 0;
    });
    if (original != earlier.end()) report.findings.push_back(duplicate_finding(tensors, index, *original));
    earlier.push_back(index);
  }
}

}  // namespace

int64_t CheckReport::count(Severity severity) const {
  return std::ranges::count(findings, severity, &Finding::severity);
}

std::string CheckReport::summary() const {
  std::vector<std::string> parts;
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    if (count(severity) > 0) parts.push_back(counted(count(severity), severity_name(severity)));
  }
  const int64_t read = std::ranges::count(tensors, "", &TensorHealth::problem);
  std::string text = fmt("{} in {}", parts.empty() ? "no findings" : join(parts, ", "), counted(read, "tensor"));
  if (const int64_t unread = std::ranges::count_if(tensors, &TensorHealth::is_unreadable); unread > 0)
    text += fmt("; {} could not be read", with_commas(unread));
  if (const int64_t awaited = std::ranges::count_if(tensors, &TensorHealth::is_awaited); awaited > 0)
    text += fmt("; no values came for {}", with_commas(awaited));
  return text;
}

CheckReport check_tensors(std::span<const NamedTensor> tensors, TensorCache& cache, const CheckReport* earlier) {
  const auto is_known = [&](size_t index) {
    return earlier != nullptr && index < earlier->tensors.size() && earlier->tensors[index].problem.empty() &&
           earlier->tensors[index].tensor == tensors[index].tensor;
  };
  CheckReport report;
  report.tensors.reserve(tensors.size());
  {
    const ProgressScope scope(0, 19, 20);
    PassLoader loader(cache);
    for_each_sized(
        std::views::iota(size_t{0}, tensors.size()),
        [&](size_t index) { return is_known(index) ? 0 : work_for(tensors[index].tensor); },
        [&](size_t index) {
          const NamedTensor& named = tensors[index];
          try {
            report.tensors.push_back(is_known(index) ? earlier->tensors[index]
                                                     : examine(named, loader.load(named.tensor)));
          } catch (const Error& error) {
            report.tensors.push_back({.tensor = named.tensor, .problem = error.what()});
          }
          for (const Finding& finding : report.tensors.back().findings)
            report.findings.emplace_back(finding).tensor = index;
        });
  }
  const ProgressScope scope(19, 1, 20);
  find_duplicates(tensors, cache, report);
  std::ranges::stable_sort(report.findings, {},
                           [](const Finding& finding) { return std::pair(finding.severity, finding.tensor); });
  return report;
}

}  // namespace tensorloupe
