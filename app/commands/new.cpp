#include "app/commands/commands.h"

#include "app/inputs.h"
#include "core/store/edits.h"

namespace tensorloupe::app {

void run_new(const Arguments& arguments) {
  const DType dtype = arguments.dtype.empty() ? DType::f32 : parse_dtype(arguments.dtype);
  const Order order = arguments.layout == "col" ? Order::column_major : Order::row_major;
  Pcg32 generator(arguments.chosen_seed());
  const LazyTensor tensor =
      new_tensor(dtype, parse_shape(arguments.shape), order, arguments.chosen_initializer(), generator);
  save_output({.tensors = {{std::filesystem::path(arguments.output).stem().string(), tensor}}}, arguments,
              Dialect::ours);
}

}  // namespace tensorloupe::app
