#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/analysis/repair_plan.h"
#include "core/base/text.h"
#include "core/formats/patching.h"

namespace tensorloupe::app {
namespace {

struct RepairArguments : InputOptions, SavingOptions, ReportOptions {
  void declare(Command& command) {
    declare_file(command);
    command.add("--replace-nonfinite", &replacement, "What NaN and infinities become, such as 0");
    command.add("--scale", &scale, "Multiply by this");
    command.add("--clamp", &clamp, "LOW:HIGH, or X for -X:X");
    command.add("--mean-rows", &mean_rows, "Set these rows, such as 3,10:20, to the mean of the rest");
    declare_output(command, "With PATH's extension, all other bytes stay");
    declare_json(command);
  }

  std::optional<std::string> replacement, scale, clamp, mean_rows;
};

Repair chosen_repair(const RepairArguments& arguments) {
  Repair repair{.factor = number_option("--scale", arguments.scale, 1)};
  if (arguments.replacement) repair.replacement = number_option("--replace-nonfinite", arguments.replacement, 0);
  if (arguments.clamp) repair.bounds = parse_bounds(*arguments.clamp);
  if (!arguments.replacement && !arguments.clamp && !arguments.scale && !arguments.mean_rows)
    fail("say what to do: --replace-nonfinite, --clamp, --scale or --mean-rows");
  repair.check();
  return repair;
}

void run_repair(const RepairArguments& arguments) {
  const RepairRequest request{arguments.tensors, arguments.view, chosen_repair(arguments), arguments.mean_rows};
  TensorFile file = open_input(arguments.path, arguments, Decode::beside_parts);
  announce_fetching(file);
  check_complete(file);
  check_undamaged(file.tensors);
  check_codes_are_meant(file, arguments);
  TensorCache cache = single_pass_cache(arguments);
  RepairPlan plan;
  with_progress("Repairing", [&] { plan = plan_repair(file, request, cache); });
  for (const std::string& note : plan.notes) print_message(note);
  take_versions(file, repaired_storages(plan.targets));
  save_output(file, arguments, arguments, Dialect::same_as_source);
  if (!saves_as_patch(file, arguments.output, {}))
    print_message("the file was written afresh: its other values are the same, but not all of its other bytes");
  Json tensors = Json::array();
  std::vector<std::vector<std::string>> rows{{"name", "values changed"}};
  for (const auto& [name, values] : plan.mended) {
    tensors.push_back({{"name", name}, {"changed", values}});
    rows.push_back({printable(name), with_commas(values)});
  }
  if (arguments.json) return print_json({{"tensors", tensors}}, {&file});
  plan.mended.empty() ? print("No value needed changing.\n") : print_table(rows, 1);
}

}  // namespace

Command repair_command() {
  return command_of(
      {"repair",
       "Mend values, and save the file with no other change",
       {{"Zero every NaN and infinity", "model.safetensors --replace-nonfinite 0 -o mended.safetensors"}}},
      run_repair);
}

}  // namespace tensorloupe::app
