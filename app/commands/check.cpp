#include "core/analysis/check/check.h"

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/base/text.h"
#include "core/formats/json/fields.h"

namespace tensorloupe::app {
namespace {

struct CheckArguments : InputOptions, ReportOptions {
  void declare(Command& command) {
    command.add("PATH", &inputs, "Files, models' folders or cached Hugging Face models").required();
    declare_choice(command);
    declare_json(command);
  }

  std::vector<std::string> inputs;
};

struct CheckedFile {
  std::string path;
  TensorFile file;
  CheckReport report;
};

Json check_json(const CheckedFile& checked, const Finding& finding) {
  const bool names_lines = !finding.lines.empty();
  Json entry{{"file", checked.path},
             {"tensor", finding.tensor ? Json(checked.file.tensors[*finding.tensor].name) : Json()},
             {"kind", fault_name(finding.kind)},
             {"severity", severity_name(finding.severity)},
             {"message", finding.message},
             {"count", finding.count},
             {"positions", names_lines ? Json(finding.lines) : Json(finding.cells)}};
  if (names_lines) entry["axis"] = finding.axis;
  if (finding.slice) entry["slice"] = *finding.slice;
  if (finding.same_as) entry["same_as"] = checked.file.tensors[*finding.same_as].name;
  for (const size_t index : finding.tensors) entry["tensors"].push_back(checked.file.tensors[index].name);
  return entry;
}

void print_findings(const CheckedFile& checked) {
  const CheckReport& report = checked.report;
  std::vector<std::vector<std::string>> rows;
  rows.reserve(report.findings.size());
  for (const Finding& finding : report.findings) {
    rows.push_back({std::string(severity_name(finding.severity)), std::string(fault_name(finding.kind)),
                    finding.tensor ? printable(checked.file.tensors[*finding.tensor].name) : "-", finding.message});
  }
  if (!rows.empty()) print_table(rows, SIZE_MAX);
  print(fmt("{}: {}\n", printable(checked.path), report.summary()));
}

Outcome run_check(const CheckArguments& arguments) {
  TensorCache cache = single_pass_cache(arguments);
  Json findings = Json::array();
  std::vector<std::string> problems;
  bool has_errors = false;
  std::vector<TensorFile> files;  // Without their tensors.
  for (const std::string& path : arguments.inputs) {
    CheckedFile checked{path};
    try {
      checked.file = narrowed(open_input(path, arguments), arguments);
    } catch (const Error& error) {
      problems.emplace_back(error.what());
      checked.report.findings = {{Fault::not_checked, Severity::warning, as_sentence(error.what())}};
      findings.push_back(check_json(checked, checked.report.findings.front()));
      continue;
    }
    const TensorFile& file = checked.file;
    files.push_back(
        {.notes = file.notes, .not_decoded = file.not_decoded, .source = file.source, .opened_with = file.opened_with});
    with_progress("Checking", [&] { checked.report = check_file(file, cache); });
    // Where only the index promises more, all that there is has been checked.
    if (arguments.tensors.empty() && !file.incomplete.empty() &&
        std::ranges::count(file.caveats, file.incomplete, &Caveat::text) == 0)
      problems.push_back(fmt("{}: {}", printable(path), checked.file.incomplete));
    for (const TensorHealth& health : checked.report.tensors) {
      if (!health.problem.empty()) problems.push_back(health.problem);
    }
    has_errors = has_errors || checked.report.count(Severity::error) > 0;
    for (const Finding& finding : checked.report.findings) findings.push_back(check_json(checked, finding));
    if (!arguments.json) print_findings(checked);
  }
  std::vector<const TensorFile*> opened;
  opened.reserve(files.size());
  for (const TensorFile& file : files) opened.push_back(&file);
  if (arguments.json && !opened.empty()) print_json({{"findings", findings}}, opened);
  if (problems.size() > 1) fail("{}; and {} more could not be checked", problems.front(), problems.size() - 1);
  if (!problems.empty()) throw Error(problems.front());
  return has_errors ? Outcome::found : Outcome::fine;
}

}  // namespace

Command check_command() {
  return command_of({"check",
                     "Find NaN, dead rows, duplicates and other faults",
                     {{"Exits with 1 if there is a NaN or an infinity", "model.safetensors"}}},
                    run_check);
}

}  // namespace tensorloupe::app
