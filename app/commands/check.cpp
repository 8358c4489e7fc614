#include "core/analysis/check.h"

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "core/base/text.h"
#include "core/formats/json/fields.h"

namespace tensorloupe::app {
namespace {

struct CheckedFile {
  std::string path;
  TensorFile file;
  CheckReport report;
};

Json as_json(const CheckedFile& checked, const Finding& finding) {
  const bool names_lines = !finding.lines.empty();
  Json entry{{"file", checked.path},
             {"tensor", checked.file.tensors[finding.tensor].name},
             {"kind", fault_name(finding.kind)},
             {"severity", severity_name(finding.severity)},
             {"message", finding.message},
             {"count", finding.count},
             {"positions", names_lines ? Json(finding.lines) : Json(finding.cells)}};
  if (names_lines) entry["axis"] = finding.axis;
  if (finding.slice) entry["slice"] = *finding.slice;
  if (finding.same_as) entry["same_as"] = checked.file.tensors[*finding.same_as].name;
  return entry;
}

void print_findings(const CheckedFile& checked) {
  const CheckReport& report = checked.report;
  std::vector<std::vector<std::string>> rows;
  rows.reserve(report.findings.size());
  for (const Finding& finding : report.findings) {
    rows.push_back({std::string(severity_name(finding.severity)), std::string(fault_name(finding.kind)),
                    printable(checked.file.tensors[finding.tensor].name), finding.message});
  }
  if (!rows.empty()) print_table(rows, SIZE_MAX);
  print(fmt("{}: {}\n", printable(checked.path), report.summary()));
}

}  // namespace

Outcome run_check(const Arguments& arguments) {
  TensorCache cache = single_pass_cache(arguments);
  Json findings = Json::array();
  std::vector<std::string> problems;
  bool has_errors = false;
  size_t files_checked = 0;
  for (const std::string& path : arguments.inputs) {
    CheckedFile checked{path};
    try {
      checked.file = narrowed(open_input(path, arguments), arguments);
    } catch (const Error& error) {
      problems.emplace_back(error.what());
      continue;
    }
    ++files_checked;
    with_progress("Checking", [&] { checked.report = check_tensors(checked.file.tensors, cache); });
    if (arguments.tensors.empty() && !checked.file.incomplete.empty())
      problems.push_back(fmt("{}: {}", printable(path), checked.file.incomplete));
    for (const TensorHealth& health : checked.report.tensors) {
      if (!health.problem.empty()) problems.push_back(health.problem);
    }
    has_errors = has_errors || checked.report.count(Severity::error) > 0;
    for (const Finding& finding : checked.report.findings) findings.push_back(as_json(checked, finding));
    if (!arguments.json) print_findings(checked);
  }
  if (arguments.json && files_checked > 0) print(dump_json({{"findings", findings}}) + "\n");
  if (problems.size() > 1) fail("{}; and {} more could not be checked", problems.front(), problems.size() - 1);
  if (!problems.empty()) throw Error(problems.front());
  return has_errors ? Outcome::found : Outcome::fine;
}

}  // namespace tensorloupe::app
