#include "app/commands/commands.h"

#include "app/inputs.h"
#include "core/base/text.h"
#include "core/store/edits.h"

namespace tensorloupe::app {

void run_init(const Arguments& arguments) {
  const Initializer initializer = arguments.chosen_initializer();
  Pcg32 generator = arguments.generator();

  TensorFile file = open_input(arguments.path);
  for (const size_t index : choose_tensors(file, arguments.tensors)) {
    NamedTensor& named = file.tensors[index];
    const View view = chosen_view(arguments, named);
    named.tensor = in_context("tensor " + in_quotes(named.name),
                              [&] { return reinitialized(named.tensor, view, initializer, generator); });
  }
  save_output(file, arguments, Dialect::same_as_source);
}

}  // namespace tensorloupe::app
