#include "app/commands/commands.h"

#include "app/console.h"
#include "app/inputs.h"
#include "core/analysis/spared.h"
#include "core/base/text.h"
#include "core/formats/format_table.h"
#include "core/formats/tcnn/initialize.h"
#include "core/store/edits.h"

namespace tensorloupe::app {
namespace {

struct InitArguments : InputOptions, SavingOptions, InitializerOptions {
  void declare(Command& command) {
    declare_file(command);
    declare_initializer(command, "; or trainer, for a whole tiny-cuda-nn network");
    declare_saving(command);
  }
};

std::vector<TensorEdit> trainer_edits(const TensorFile& file, const InitArguments& arguments) {
  if (!arguments.tensors.empty() || !arguments.view.empty() || arguments.scale || arguments.low || arguments.high)
    fail("--init trainer sets the whole network, and takes only --seed");
  std::vector<TensorEdit> edits = tcnn::trainer_initialization(file, arguments.chosen_seed());
  if (const std::string note = tcnn::stale_state_note(file); !note.empty()) print_message(note);
  return edits;
}

std::vector<TensorEdit> initializer_edits(const TensorFile& file, const InitArguments& arguments) {
  const Initializer initializer = arguments.chosen_initializer();
  Pcg32 generator(arguments.chosen_seed());
  std::vector<TensorEdit> edits;
  std::vector<size_t> chosen = choose_main_tensors(file, arguments.tensors);
  TensorCache cache = single_pass_cache(arguments);
  const std::vector<size_t> spared = spared_among(file, chosen, arguments.tensors, Change::initialize, cache);
  if (!spared.empty() && spared == chosen) fail("there is nothing to initialize: {}", spared_note(file, spared));
  if (!spared.empty()) print_message(spared_note(file, spared));
  std::erase_if(chosen, [&](size_t index) { return std::ranges::binary_search(spared, index); });
  for (const size_t index : chosen) {
    const NamedTensor& named = file.tensors[index];
    const View view = chosen_view(arguments.view, named);
    const FillRule rule = in_context("tensor " + in_quotes(named.name), [&] {
      return plan_fill(initializer, named.tensor.dtype, view.shape(), generator);
    });
    edits.push_back({index, [view, rule, name = named.name](const LazyTensor& tensor) {
                       return in_context("tensor " + in_quotes(name), [&] { return filled(tensor, view, rule); });
                     }});
  }
  return edits;
}

void run_init(const InitArguments& arguments) {
  TensorFile file = open_input(arguments.path, arguments, Decode::no);
  announce_fetching(file);
  check_codes_are_meant(file, arguments);
  // What we can write whole is written afresh.
  if (format_of(file).write != nullptr && !format_of(file).is(Format::kPickled)) file.origin = nullptr;
  check_complete(file);
  check_undamaged(file.tensors);
  take_versions(file, run_edits(file.tensors, arguments.initializer == "trainer" ? trainer_edits(file, arguments)
                                                                                 : initializer_edits(file, arguments)));
  save_output(file, arguments, arguments, Dialect::same_as_source);
}

}  // namespace

Command init_command() {
  return command_of(
      {"init",
       "Re-initialize tensors or views, and save the whole document",
       {{"Start one layer over", "model.safetensors --tensor 'h.0.*.weight' --init kaiming -o reset.safetensors"}}},
      run_init);
}

}  // namespace tensorloupe::app
