#include "core/analysis/check/overview.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/analysis/model_settings.h"
#include "core/analysis/pass.h"
#include "core/analysis/subjects.h"

namespace tensorloupe {
namespace {

std::vector<FindingGroup> like_findings(const TensorFile& file, const std::vector<Finding>& findings) {
  constexpr size_t kFewestInGroup = 4;
  // Implausible values are of many sorts, but those of one role are mostly of one.
  const auto likeness = [&](const Finding& finding) {
    return std::tuple(finding.severity, finding.kind,
                      finding.kind == Fault::implausible ? RoleName(file.tensors[*finding.tensor].name).role : "");
  };
  std::map<std::tuple<Severity, Fault, std::string>, std::vector<size_t>> alike;
  for (size_t i = 0; i < findings.size(); ++i) {
    if (findings[i].tensor) alike[likeness(findings[i])].push_back(i);
  }
  std::optional<Subjects> subjects;
  std::vector<FindingGroup> groups;
  for (size_t i = 0; i < findings.size(); ++i) {
    const Finding& finding = findings[i];
    const std::vector<size_t>* members = finding.tensor ? &alike.at(likeness(finding)) : nullptr;
    if (members == nullptr || members->size() < kFewestInGroup) {
      groups.push_back({finding.tensor ? printable(file.tensors[*finding.tensor].name) : "", finding.message, {i}});
    } else if (members->front() == i) {
      std::set<size_t> tensors;
      for (const size_t member : *members) tensors.insert(*findings[member].tensor);
      const bool are_equal =
          std::ranges::all_of(*members, [&](size_t member) { return findings[member].message == finding.message; });
      if (!subjects) subjects.emplace(file);
      groups.push_back({subjects->text({tensors.begin(), tensors.end()}),
                        are_equal ? finding.message
                                  : fmt("{} such, as in {}: {}", with_commas(std::ssize(*members)),
                                        printable(file.tensors[*finding.tensor].name), finding.message),
                        *members});
    }
  }
  return groups;
}

std::string model_text(const TensorFile& file) {
  int64_t values = 0;
  std::set<int64_t> layers;
  const std::vector<Weight> weights = weights_of(file);
  for (const Weight& weight : weights) {
    values += work_for(file.tensors[weight.index].tensor);
    if (const std::optional<int64_t> layer = LayerName(weight.name).layer) layers.insert(*layer);
  }
  const std::string type = ModelSettings::of(file).text("model_type");
  const std::string size = fmt("{} value{}", short_count(values), values == 1 ? "" : "s");
  if (type.empty() || !file.left_out.empty())
    return fmt("This {} of {}", weights.size() == 1 ? "tensor" : "model", size);
  return fmt("This {} model of {}{}", printable(type.substr(0, 40)),
             layers.size() > 1 ? counted(std::ssize(layers), "layer") + " and " : "", size);
}

std::string state_text(const CheckReport& report) {
  const auto first_of = [&](const FindingGroup& group) {
    const Finding& finding = report.findings[group.findings.front()];
    return fmt("{}{}", fault_name(finding.kind), group.subject.empty() ? "" : " in " + group.subject);
  };
  const int64_t errors = report.count(Severity::error);
  const int64_t warnings = report.count(Severity::warning);
  const bool has_gaps =
      std::ranges::count(report.findings, Fault::not_checked, &Finding::kind) > 0 ||
      std::ranges::any_of(report.tensors, [](const TensorHealth& health) { return !health.problem.empty(); });
  if (errors == 0 && has_gaps) return "could be checked only in part, and that part has no errors";
  if (errors + warnings == 0) return "looks healthy";
  if (errors == 0) return fmt("has no errors, but {}", counted(warnings, "warning"));
  return fmt("has {}{} {}", counted(errors, "error"),
             std::ssize(report.groups.front().findings) == errors ? ":" : ", such as", first_of(report.groups.front()));
}

}  // namespace

void add_overview(const TensorFile& file, CheckReport& report) {
  report.groups = like_findings(file, report.findings);
  report.sentence = fmt("{} {}.", model_text(file), state_text(report));
}

}  // namespace tensorloupe
