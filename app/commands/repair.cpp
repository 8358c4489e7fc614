#include "core/analysis/repair.h"

#include <map>

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "core/analysis/pass.h"
#include "core/analysis/tensor_health.h"
#include "core/base/text.h"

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

// Empty if it is to be left alone. Unless tensors were named, each gets only what suits it.
Repair repair_for(const NamedTensor& named, Repair asked, bool takes_all, TensorCache& cache) {
  if (!takes_all) return asked;
  if (!holds_reals(named.tensor.dtype)) return {};
  if (is_training_state(named)) return {asked.replacement};
  if (is_complex(named.tensor.dtype)) asked.bounds.reset();
  const Tensor tensor = cache.open(named.tensor);
  return is_mask(named.name, tensor, compute_statistics(tensor)) ? Repair() : asked;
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
  std::map<LazyStorage::Pointer, std::vector<RepairTarget>> targets;
  std::vector<Mended> mended;
  const auto plan = [&](size_t index) {
    const NamedTensor& named = file.tensors[index];
    RepairTarget target{named.tensor, chosen_view(arguments.view, named), repair_for(named, asked, takes_all, cache)};
    in_context("tensor " + in_quotes(named.name), [&] {
      const Shape shape = target.view.shape();
      if (arguments.mean_rows) target.repair.rows = parse_rows(*arguments.mean_rows, shape.empty() ? 0 : shape.front());
      if (target.repair.is_empty()) return;
      const Tensor before = cache.open(named.tensor);
      // Loading one of many tensors in a storage would copy all of it each time.
      const LazyTensor after = repaired(named.tensor, target.view, target.repair);
      const bool is_part = after.byte_reach().length() < after.storage->bytes();
      const std::optional<Tensor> part = is_part ? cache.streamed(after) : std::nullopt;
      const RepairOutcome outcome(before, part ? *part : cache.open(after));
      if (outcome.overflowed > 0)
        fail("{} would overflow {}; add --clamp", counted(outcome.overflowed, "value"), dtype_name(named.tensor.dtype));
      if (outcome.changed == 0) return;
      mended.push_back({index, outcome.changed});
      targets[named.tensor.storage].push_back(std::move(target));
    });
  };
  with_progress("Repairing", [&] {
    for_each_sized(
        choose_tensors(file, arguments.tensors), [&](size_t i) { return work_for(file.tensors[i].tensor); }, plan);
  });

  StorageVersions versions;
  for (const auto& [storage, sharing] : targets) versions.emplace(storage, repaired_together(sharing));
  take_versions(file, versions);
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
