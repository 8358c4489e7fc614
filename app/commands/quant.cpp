#include <algorithm>

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"

#include "core/analysis/quantize/quantizing.h"
#include "core/base/text.h"
#include "core/formats/json/fields.h"

namespace tensorloupe::app {
namespace {

void print_as_json(const TensorFile& file, std::span<const QuantReport> reports) {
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

}  // namespace

void run_quant(const Arguments& arguments) {
  QuantScheme scheme = QuantScheme::named(arguments.scheme);
  scheme.group = arguments.group;
  scheme.axis = arguments.axis.value_or(scheme.axis);
  scheme.has_zero_point = arguments.zero_point;
  scheme.check();
  TensorCache cache = single_pass_cache(arguments);
  const TensorFile file = open_for_values(arguments);
  std::vector<QuantReport> reports;
  with_progress("Quantizing", [&] { reports = try_quantizing(file.tensors, scheme, cache); });

  std::vector<std::string> notes;
  for (const QuantReport& report : reports) {
    if (!report.skipped.empty())
      notes.push_back(fmt("tensor {}: {}", in_quotes(file.tensors[report.tensor].name), report.skipped));
  }
  if (!notes.empty() && notes.size() == reports.size()) throw Error(notes.front());
  if (!notes.empty()) print_message(fmt("skipped {}, such as {}", counted(std::ssize(notes), "tensor"), notes.front()));
  arguments.json ? print_as_json(file, reports) : print_rows(file, reports);
}

}  // namespace tensorloupe::app
