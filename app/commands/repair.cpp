#include "core/analysis/repair.h"

#include <algorithm>

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "core/analysis/pass.h"
#include "core/analysis/tensor_health.h"
#include "core/base/text.h"
#include "core/compute/pair_sums.h"
#include "core/formats/json/fields.h"
#include "core/formats/patching.h"

namespace tensorloupe::app {
namespace {

Repair chosen_repair(const Arguments& arguments) {
  Repair repair{.factor = number_option("--scale", arguments.scale, 1)};
  if (arguments.replacement) repair.replacement = number_option("--replace-nonfinite", arguments.replacement, 0);
  if (arguments.clamp) repair.bounds = parse_bounds(*arguments.clamp);
  if (!arguments.replacement && !arguments.clamp && !arguments.scale && !arguments.mean_rows)
    fail("say what to do: --replace-nonfinite, --clamp, --scale or --mean-rows");
  repair.check();
  return repair;
}

// Tied tensors must not be scaled twice.
bool covers_same_values(const LazyTensor& a, const LazyTensor& b) {
  return a.storage == b.storage && a.byte_reach().first == b.byte_reach().first &&
         a.byte_reach().end == b.byte_reach().end && a.layout.count() == b.layout.count();
}

struct Mended {
  size_t tensor;
  int64_t values;
};

}  // namespace

void run_repair(const Arguments& arguments) {
  const Repair asked = chosen_repair(arguments);
  TensorFile file = open_input(arguments.path, arguments);
  check_complete(file);
  check_undamaged(file.tensors);
  const bool takes_all = arguments.tensors.empty() && file.tensors.size() > 1;
  if (takes_all && arguments.mean_rows) fail("--mean-rows needs --tensor");
  TensorCache cache = single_pass_cache(arguments);
  std::vector<TensorEdit> edits;
  std::vector<Mended> mended;
  const auto plan = [&](size_t index) {
    const NamedTensor& named = file.tensors[index];
    const LazyTensor& tensor = named.tensor;
    Repair repair = takes_all && named.is_auxiliary ? Repair{asked.replacement} : asked;
    if (takes_all && (!holds_reals(tensor.dtype) || repair.is_empty())) return;
    const auto is_alias = [&](const Mended& m) { return covers_same_values(file.tensors[m.tensor].tensor, tensor); };
    if (std::ranges::any_of(mended, is_alias)) return;
    const Tensor before = cache.load(tensor);
    if (takes_all && is_mask(named.name, before, compute_statistics(before))) return;
    const View view = chosen_view(arguments.view, named);
    const auto edit = [&] {
      if (arguments.mean_rows)
        repair.rows = parse_rows(*arguments.mean_rows, view.rank() > 0 ? view.shape().front() : 0);
      return cache.load(repaired(tensor, view, repair));
    };
    const int64_t values = sum_pair(before, in_context("tensor " + in_quotes(named.name), edit)).differing;
    if (values == 0) return;
    mended.push_back({index, values});
    edits.push_back({index, [view, repair](const LazyTensor& latest) { return repaired(latest, view, repair); }});
  };
  with_progress("Repairing", [&] {
    for_each_sized(
        choose_tensors(file, arguments.tensors), [&](size_t i) { return work_for(file.tensors[i].tensor); }, plan);
  });

  apply_edits(file, edits);
  save_output(file, arguments, Dialect::same_as_source);
  if (!saves_as_patch(file, arguments.output, {}))
    print_message("the file was written afresh: its other values are the same, but not all of its other bytes");
  Json tensors = Json::array();
  std::vector<std::vector<std::string>> rows{{"name", "values changed"}};
  for (const auto& [index, values] : mended) {
    tensors.push_back({{"name", file.tensors[index].name}, {"changed", values}});
    rows.push_back({printable(file.tensors[index].name), with_commas(values)});
  }
  if (arguments.json) return print(dump_json({{"tensors", tensors}}) + "\n");
  mended.empty() ? print("No value needed changing.\n") : print_table(rows, 1);
}

}  // namespace tensorloupe::app
