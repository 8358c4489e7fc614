#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"

namespace tensorloupe::app {

void run_convert(const Arguments& arguments) {
  const SaveOptions options = arguments.save_options(Dialect::ours);
  TensorCache cache = single_pass_cache(arguments);
  const TensorFile file = narrowed(open_input(arguments.path), arguments);
  with_progress("Converting", [&] { save_tensor_file(file, arguments.output, options, cache); });
}

}  // namespace tensorloupe::app
