#include "core/analysis/check/check.h"

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/analysis/report/page.h"
#include "core/analysis/report/reports.h"
#include "core/base/text.h"
#include "core/formats/json/fields.h"

namespace tensorloupe::app {
namespace {

struct CheckArguments : InputOptions, AnswerOptions {
  void declare(Command& command) {
    command.add("PATH", &inputs, "Files, models' folders or cached Hugging Face models").required();
    declare_choice(command);
    declare_answer(command);
  }

  std::vector<std::string> inputs;
};

Json check_json(const std::string& path, const CheckedFile& checked, const Finding& finding) {
  const bool names_lines = !finding.lines.empty();
  Json entry{{"file", path},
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

void add_json(const std::string& path, const CheckedFile& checked, Json& result) {
  const CheckReport& report = checked.report;
  result["sentence"] = result.contains("sentence")
                           ? fmt("{} {}", result["sentence"].get<std::string>(), report.sentence)
                           : report.sentence;
  for (const FindingGroup& group : report.groups) {
    std::vector<size_t> places = group.findings;
    for (size_t& place : places) place += result["findings"].size();
    result["groups"].push_back({{"subject", group.subject}, {"message", group.message}, {"findings", places}});
  }
  for (const Finding& finding : report.findings) result["findings"].push_back(check_json(path, checked, finding));
}

void print_findings(const std::string& path, const CheckedFile& checked, bool lists_all) {
  const CheckReport& report = checked.report;
  std::vector<std::vector<std::string>> rows;
  const auto add = [&](const Finding& finding, const std::string& subject, const std::string& message) {
    rows.push_back({std::string(severity_name(finding.severity)), std::string(fault_name(finding.kind)),
                    subject.empty() ? "-" : subject, message});
  };
  if (lists_all) {
    for (const Finding& finding : report.findings)
      add(finding, finding.tensor ? printable(checked.file.tensors[*finding.tensor].name) : "", finding.message);
  } else {
    for (const FindingGroup& group : report.groups)
      add(report.findings[group.findings.front()], group.subject, group.message);
  }
  print(report.sentence + "\n");
  if (!rows.empty()) print_table(rows, SIZE_MAX);
  print(fmt("{}: {}{}\n", printable(path), report.summary(),
            rows.size() < report.findings.size() ? "; --all lists each" : ""));
}

Outcome run_check(const CheckArguments& arguments) {
  if (!arguments.html.empty()) check_page_name(arguments.html);
  Json result{{"groups", Json::array()}, {"findings", Json::array()}};
  std::vector<std::string> problems;
  bool has_errors = false;
  std::vector<CheckedFile> files;
  for (const std::string& path : arguments.inputs) {
    CheckedFile checked;
    try {
      checked.file = narrowed(open_input(path, arguments), arguments);
      announce_fetching(checked.file);
    } catch (const Error& error) {
      problems.emplace_back(error.what());
      checked.file.source = path;
      checked.report = {.sentence = "This could not be opened.",
                        .groups = {{"", as_sentence(error.what()), {0}}},
                        .findings = {{Fault::not_checked, Severity::warning, as_sentence(error.what())}}};
      add_json(path, files.emplace_back(std::move(checked)), result);
      continue;
    }
    const TensorFile& file = checked.file;
    TensorCache cache = single_pass_cache(arguments, Effort::of(file, Effort::kChecking));
    with_progress("Checking", [&] { checked.report = check_file(file, cache); });
    // Where only the index promises more, all that there is has been checked.
    if (arguments.tensors.empty() && !file.incomplete.empty() &&
        std::ranges::count(file.caveats, file.incomplete, &Caveat::text) == 0)
      problems.push_back(fmt("{}: {}", printable(path), checked.file.incomplete));
    for (const TensorHealth& health : checked.report.tensors) {
      if (!health.problem.empty()) problems.push_back(health.problem);
    }
    has_errors = has_errors || checked.report.count(Severity::error) > 0;
    arguments.json ? add_json(path, checked, result) : print_findings(path, checked, arguments.lists_all);
    // Its tensors would keep it open.
    if (arguments.html.empty()) {
      checked = {{.format = file.format,
                  .notes = file.notes,
                  .not_decoded = file.not_decoded,
                  .source = file.source,
                  .opened_with = file.opened_with}};
    }
    files.push_back(std::move(checked));
  }
  std::vector<const TensorFile*> opened;
  for (const CheckedFile& checked : files) {
    if (!checked.file.format.empty()) opened.push_back(&checked.file);
  }
  if (arguments.json && !opened.empty()) print_json(result, opened);
  if (!arguments.html.empty() && !opened.empty()) {
    TensorCache cache = single_pass_cache(arguments, Effort());
    write_output(arguments.inputs.front(), arguments.html, [&] { save_check_page(files, cache, arguments.html); });
  }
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
