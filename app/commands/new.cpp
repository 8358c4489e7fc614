#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "core/store/edits.h"

namespace tensorloupe::app {

void run_new(const Arguments& arguments) {
  const SaveOptions options = arguments.save_options(Dialect::ours);
  const Order order = arguments.layout == "col" ? Order::column_major : Order::row_major;
  Pcg32 generator = arguments.generator();
  const LazyTensor tensor = new_tensor(options.dtype.value_or(DType::f32), parse_shape(arguments.shape), order,
                                       arguments.chosen_initializer(), generator);
  const TensorFile file{.tensors = {{std::filesystem::path(arguments.output).stem().string(), tensor}}};
  TensorCache cache = single_pass_cache(arguments);
  with_progress("Writing", [&] { save_tensor_file(file, arguments.output, options, cache); });
}

}  // namespace tensorloupe::app
