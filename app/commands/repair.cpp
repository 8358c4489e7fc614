#include "core/analysis/repair.h"

#include <map>

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/analysis/packed_repair.h"
#include "core/analysis/pass.h"
#include "core/analysis/spared.h"
#include "core/base/text.h"
#include "core/formats/patching.h"
#include "core/formats/quantized/schemes.h"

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

struct Mended {
  std::string name;
  int64_t values;
};

class Planner {
 public:
  Planner(const TensorFile& file, const Arguments& arguments)
      : file_(file), arguments_(arguments), model_(file), cache_(single_pass_cache(arguments)) {}

  void run() {
    const bool takes_all = arguments_.tensors.empty() && weights_of(file_).size() > 1;
    if (takes_all && arguments_.mean_rows) fail("--mean-rows needs --tensor");
    const std::vector<size_t> chosen = choose_weights(file_, arguments_.tensors);
    const std::vector<size_t> spared = spared_among(file_, chosen, arguments_.tensors, Change::repair, cache_);
    const auto size = [&](size_t index) { return work_for(file_.tensors[index].tensor); };
    for_each_sized(chosen, size, [&](size_t index) {
      const NamedTensor& named = file_.tensors[index];
      Repair repair = asked_;
      if (takes_all && is_training_state(named)) repair = {repair.replacement};
      if (takes_all && is_complex(named.tensor.dtype)) repair.bounds.reset();
      const bool is_spared = std::ranges::binary_search(spared, index);
      if (is_spared && !holds_codes(named)) return;
      in_context("tensor " + in_quotes(named.weight_name()), [&] { plan(named, repair, is_spared); });
    });
  }

  std::map<LazyStorage::Pointer, std::vector<RepairTarget>> targets;
  std::vector<Mended> mended;

 private:
  // `is_undecoded`: they are codes, and what was asked is meant for the weight.
  void plan(const NamedTensor& named, Repair repair, bool is_undecoded) {
    const auto refuse = [&] {
      fail("its values are not known ({}); leave it out with --tensor, or give --stored and its name to edit the codes",
           named.label);
    };
    if (is_undecoded && (repair.factor != 1 || repair.bounds || arguments_.mean_rows)) refuse();
    if (is_undecoded && !holds_reals(named.tensor.dtype)) return;
    const View view = chosen_view(arguments_.view, named);
    if (arguments_.mean_rows)
      repair.rows = parse_rows(*arguments_.mean_rows, view.rank() == 0 ? 0 : view.shape().front());
    const int64_t changed = repair.is_empty() ? 0 : count_changes(named.tensor, view, repair);
    if (changed == 0) return;
    if (is_undecoded) refuse();
    mended.push_back({named.weight_name(), changed});
    for (RepairTarget& target :
         named.decoding ? repairs_of_parts(*named.decoding, model_.parts_of(*named.decoding), view, repair, cache_)
                        : std::vector{RepairTarget{named.tensor, view, repair}})
      targets[target.tensor.storage].push_back(std::move(target));
  }

  int64_t count_changes(const LazyTensor& tensor, const View& view, const Repair& repair) {
    const Tensor before = cache_.open(tensor);
    // Loading one of many tensors in a storage would copy all of it each time.
    const LazyTensor after = repaired(tensor, view, repair);
    const bool is_part = after.byte_reach().length() < after.storage->bytes();
    const std::optional<Tensor> part = is_part ? cache_.streamed(after) : std::nullopt;
    const RepairOutcome outcome(before, part ? *part : cache_.open(after));
    if (outcome.overflowed > 0)
      fail("{} would overflow {}; add --clamp", counted(outcome.overflowed, "value"), dtype_name(tensor.dtype));
    if (outcome.zeroed > 0 && repair.factor != 0 && std::abs(repair.factor) < 1 && !repair.bounds &&
        repair.rows.empty())
      print_message(fmt("{} underflowed to zero in {}", counted(outcome.zeroed, "value"), dtype_name(tensor.dtype)));
    return outcome.changed;
  }

  const TensorFile& file_;
  const Arguments& arguments_;
  quantized::Model model_;
  TensorCache cache_;
  Repair asked_ = chosen_repair(arguments_);
};

}  // namespace

void run_repair(const Arguments& arguments) {
  chosen_repair(arguments);  // A mistake in it is reported before any file is read.
  TensorFile file = open_input(arguments.path, arguments, Decode::beside_parts);
  check_complete(file);
  check_undamaged(file.tensors);
  check_codes_are_meant(file, arguments);
  Planner planner(file, arguments);
  with_progress("Repairing", [&] { planner.run(); });

  StorageVersions versions;
  for (const auto& [storage, sharing] : planner.targets) versions.emplace(storage, repaired_together(sharing));
  take_versions(file, versions);
  save_output(file, arguments, Dialect::same_as_source);
  if (!saves_as_patch(file, arguments.output, {}))
    print_message("the file was written afresh: its other values are the same, but not all of its other bytes");
  Json tensors = Json::array();
  std::vector<std::vector<std::string>> rows{{"name", "values changed"}};
  for (const auto& [name, values] : planner.mended) {
    tensors.push_back({{"name", name}, {"changed", values}});
    rows.push_back({printable(name), with_commas(values)});
  }
  if (arguments.json) return print_json({{"tensors", tensors}}, {&file});
  planner.mended.empty() ? print("No value needed changing.\n") : print_table(rows, 1);
}

}  // namespace tensorloupe::app
