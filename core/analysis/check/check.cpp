#include "core/analysis/check/check.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "core/analysis/check/checksums.h"
#include "core/analysis/check/config_check.h"
#include "core/analysis/check/coverage.h"
#include "core/analysis/check/duplicates.h"
#include "core/analysis/check/implausible.h"
#include "core/analysis/check/overview.h"
#include "core/analysis/check/structure_check.h"
#include "core/analysis/check/zero_runs.h"
#include "core/analysis/pass.h"
#include "core/analysis/pass_runner.h"
#include "core/analysis/roles.h"
#include "core/analysis/tokens.h"
#include "core/formats/format_table.h"

namespace tensorloupe {
namespace {

TensorHealth health_of(const NamedTensor& named, PassLoader& loader) {
  try {
    TensorHealth health =
        examine(named, named.tensor.layout.rank() == 2 ? loader.load_once(named.tensor) : loader.load(named.tensor));
    if (!named.codes || holds_reals(named.codes->dtype)) return health;
    const Tensor codes = loader.load(*named.codes);
    if (auto clipped = find_clipped_integers(named.name, codes, compute_statistics(codes)))
      health.findings.push_back(std::move(*clipped));
    return health;
  } catch (const Error& error) {
    return {.tensor = named.tensor, .problem = error.what()};
  }
}

// Gemma and a few others multiply by one plus the weight, so theirs start at zero. GGUF adds the one.
bool has_norms_about_zero(const TensorFile& file, const ModelSettings& settings,
                          std::span<const TensorHealth> healths) {
  if (file.gguf) return false;
  if (mentions(settings.text("model_type"), {"gemma", "qwen3_next", "qwen3_5", "nemotron", "step3p", "pi0"}))
    return true;
  if (is_plain_architecture(settings)) return false;
  int64_t zeroed = 0;
  int64_t others = 0;
  for (size_t index = 0; index < healths.size(); ++index) {
    const std::string& name = file.tensors[index].name;
    const Statistics& statistics = healths[index].statistics;
    if (is_named_norm(name) && is_named_weight(name)) ++(statistics.zeros == statistics.count ? zeroed : others);
  }
  return zeroed > 1 && others == 0;
}

void excuse_zero_norms(const TensorFile& file, std::vector<Finding>& findings) {
  std::erase_if(findings, [&](const Finding& finding) {
    const NamedTensor& named = file.tensors[finding.tensor.value()];
    return (finding.kind == Fault::all_zero || finding.kind == Fault::dead_rows) && named.tensor.layout.rank() == 1 &&
           is_named_norm(named.name);
  });
}

// ONNX's quantizers widen a channel's scale until its bias fits, which flushes a small row to zero.
void excuse_flushed_rows(const TensorFile& file, std::vector<Finding>& findings) {
  for (Finding& finding : findings) {
    const NamedTensor& named = file.tensors[finding.tensor.value()];
    const bool is_line = finding.kind == Fault::dead_rows || finding.kind == Fault::dead_columns;
    if (is_line && (named.codes || named.decoding)) finding.severity = Severity::note;
  }
}

void join_idle_adapters(const TensorFile& file, std::vector<Finding>& findings) {
  std::vector<size_t> idle;
  std::erase_if(findings, [&](const Finding& finding) {
    const bool is_idle =
        finding.kind == Fault::all_zero && is_named_second_factor(file.tensors[finding.tensor.value()].name);
    if (is_idle) idle.push_back(finding.tensor.value());
    return is_idle;
  });
  if (idle.empty()) return;
  const int64_t all = std::ranges::count_if(file.tensors, is_named_second_factor, &NamedTensor::name);
  Finding& joined =
      findings.emplace_back(Fault::all_zero, Severity::warning,
                            fmt("{} of {} still all zero{}, so {} nothing yet.", with_commas(std::ssize(idle)),
                                counted(all, "second LoRA factor") + (idle.size() > 1 ? " are" : " is"),
                                idle.size() > 1 ? fmt(" ({}, …)", printable(file.tensors[idle.front()].name)) : "",
                                idle.size() > 1 ? "those adapters do" : "that adapter does"));
  joined.concern(std::move(idle));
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

CheckReport check_file(const TensorFile& file, TensorCache& cache, const CheckReport* earlier) {
  const std::span<const NamedTensor> tensors = file.tensors;
  std::unordered_map<std::string_view, const TensorHealth*> known;
  for (const TensorHealth& health :
       earlier != nullptr ? std::span(earlier->tensors) : std::span<const TensorHealth>()) {
    if (health.problem.empty()) known.emplace(health.name, &health);
  }
  const auto is_known = [&](size_t index) {
    const auto found = known.find(tensors[index].name);
    return found != known.end() && found->second->tensor == tensors[index].tensor;
  };
  CheckReport report;
  report.tensors.resize(tensors.size());
  {
    const ProgressScope scope(0, 19, 20);
    run_pass(
        cache, tensors.size(), [&](size_t index) { return is_known(index) ? nullptr : &tensors[index].tensor; },
        [&](size_t index, PassLoaders& loaders) {
          report.tensors[index] =
              is_known(index) ? *known.at(tensors[index].name) : health_of(tensors[index], loaders.front());
          report.tensors[index].name = tensors[index].name;
        });
  }
  for (size_t index = 0; index < tensors.size(); ++index) {
    if (is_update(tensors[index])) continue;  // Its factors have the findings.
    for (const Finding& finding : report.tensors[index].findings) report.findings.emplace_back(finding).tensor = index;
  }
  const ProgressScope scope(19, 1, 20);
  const ModelSettings settings = ModelSettings::of(file);
  const bool is_same_file = earlier != nullptr && earlier->stamp == file.stamp &&
                            std::ranges::equal(earlier->tensors, tensors, {}, &TensorHealth::name, &NamedTensor::name);
  std::vector<Finding> unwritten;
  report.stamp = file.stamp;
  report.checksum_mismatches = is_same_file ? earlier->checksum_mismatches : find_checksum_mismatches(file);
  if (has_norms_about_zero(file, settings, report.tensors)) {
    excuse_zero_norms(file, report.findings);
  } else if (std::optional<Finding> stretch = find_unwritten_tensors(file.tensors, report.tensors)) {
    unwritten.push_back(std::move(*stretch));
  }
  if (format_of(file).is(Format::kNamesItsScales)) excuse_flushed_rows(file, report.findings);
  join_idle_adapters(file, report.findings);
  for (const std::vector<Finding>& more :
       {find_duplicates(tensors, report.tensors, cache), find_odd_scales(tensors, report.tensors),
        find_config_mismatches(file, settings, cache), find_gaps(file, report.tensors), report.checksum_mismatches,
        unwritten})
    report.findings.insert(report.findings.end(), more.begin(), more.end());
  std::ranges::stable_sort(report.findings, {},
                           [](const Finding& finding) { return std::pair(finding.severity, finding.tensor); });
  name_tokens(file, report.findings);
  add_overview(file, report);
  return report;
}

}  // namespace tensorloupe
