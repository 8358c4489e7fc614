#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "core/base/text.h"
#include "core/store/edits.h"

namespace tensorloupe::app {

void run_init(const Arguments& arguments) {
  const SaveOptions options = arguments.save_options(Dialect::same_as_source);
  const Initializer initializer = arguments.chosen_initializer();
  Pcg32 generator = arguments.generator();
  TensorCache cache = single_pass_cache(arguments);
  TensorFile file = open_input(arguments.path);
  for (const size_t index : choose_tensors(file, arguments.tensors)) {
    NamedTensor& named = file.tensors[index];
    const View view = chosen_view(arguments, named);
    named.tensor = in_context("tensor " + in_quotes(named.name),
                              [&] { return reinitialized(named.tensor, view, initializer, generator); });
  }
  with_progress("Writing", [&] { save_tensor_file(file, arguments.output, options, cache); });
}

}  // namespace tensorloupe::app
