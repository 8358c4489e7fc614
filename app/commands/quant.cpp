#include <algorithm>

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/analysis/quantize/quantizing.h"
#include "core/base/text.h"
#include "core/formats/json/fields.h"
#include "core/tensor/block_types.h"

namespace tensorloupe::app {
namespace {

struct QuantArguments : InputOptions, ReportOptions {
  void declare(Command& command) {
    declare_file(command);
    command.add("--as", &scheme, "f16, bf16, fp8, a ggml type such as q4_0, or int2 to int8")
        .required()
        .such_as(names_in(kBlockTypes, {"f16", "bf16", "fp8", "int2", "int3", "int4", "int5", "int6", "int8"}));
    command.add("--group", &group, "Values that share a scale; 0 is the whole axis, as for int by default");
    command.add("--axis", &axis, "The axis along which groups run (default -1)");
    command.add("--zero-point", &zero_point, "Integer levels from each group's minimum to its maximum");
    declare_json(command);
  }

  std::string scheme;
  std::optional<int64_t> group, axis;
  bool zero_point = false;
};

void print_quantized_json(const TensorFile& file, std::span<const QuantReport> reports) {
  Json tensors = Json::array();
  Json skipped = Json::array();
  for (const auto& [index, sums, reason] : reports) {
    const NamedTensor& named = file.tensors[index];
    if (!reason.empty()) {
      skipped.push_back({{"name", named.name}, {"reason", reason}});
      continue;
    }
    tensors.push_back(
        {{"name", named.name},
         {"rel_error", sums.relative_error()},
         {"max_error", sums.largest_error},
         {"max_error_at", sums.largest_error > 0 ? Json(unravel(sums.worst, named.tensor.layout.shape)) : Json()},
         {"flushed", sums.flushed},
         {"overflowed", sums.nonfinite}});
  }
  print_json({{"tensors", tensors}, {"skipped", skipped}}, {&file});
}

void print_rows(const TensorFile& file, std::span<const QuantReport> reports) {
  std::vector<std::vector<std::string>> rows{{"name", "rel_error", "max_error", "flushed", "of all", "overflowed"}};
  for (const QuantReport& report : reports) {
    if (!report.skipped.empty()) continue;
    rows.push_back({printable(file.tensors[report.tensor].name)});
    std::ranges::copy(report.figures(), std::back_inserter(rows.back()));
  }
  print_table(rows, 1);
}

void run_quant(const QuantArguments& arguments) {
  QuantScheme scheme = QuantScheme::named(arguments.scheme);
  scheme.group = arguments.group;
  scheme.axis = static_cast<int>(std::clamp<int64_t>(arguments.axis.value_or(scheme.axis), INT32_MIN, INT32_MAX));
  scheme.has_zero_point = arguments.zero_point;
  scheme.check();
  const TensorFile file = open_for_values(arguments);
  TensorCache cache = single_pass_cache(arguments, Effort::of(file, Effort::kQuantizing));
  std::vector<QuantReport> reports;
  with_progress("Quantizing", [&] { reports = try_quantizing(file.tensors, scheme, cache); });

  std::vector<std::string> notes;
  for (const QuantReport& report : reports) {
    if (!report.skipped.empty())
      notes.push_back(fmt("tensor {}: {}", in_quotes(file.tensors[report.tensor].name), report.skipped));
  }
  if (!notes.empty() && notes.size() == reports.size()) throw Error(notes.front());
  if (!notes.empty()) print_message(fmt("skipped {}, such as {}", counted(std::ssize(notes), "tensor"), notes.front()));
  arguments.json ? print_quantized_json(file, reports) : print_rows(file, reports);
}

}  // namespace

Command quant_command() {
  return command_of({"quant",
                     "Say what quantizing would do",
                     {{"A ggml type", "model.safetensors --as q4_0"},
                      {"Integers, with a scale for every 128", "model.safetensors --as int4 --group 128"}}},
                    run_quant);
}

}  // namespace tensorloupe::app
