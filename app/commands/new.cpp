#include "app/commands/commands.h"

#include "app/inputs.h"
#include "core/store/edits.h"

namespace tensorloupe::app {
namespace {

struct NewArguments : InputOptions, SavingOptions, InitializerOptions {
  void declare(Command& command) {
    command.add("--shape", &shape, "Such as 64x32, or scalar").required();
    command.add("--layout", &layout, "Row- or column-major").one_of({"row", "col"});
    declare_initializer(command, "");
    declare_saving(command);
    declare_device(command);
  }

  std::string shape;
  std::string layout = "row";
};

void run_new(const NewArguments& arguments) {
  const DType dtype = arguments.dtype.empty() ? DType::f32 : parse_dtype(arguments.dtype);
  const Order order = arguments.layout == "col" ? Order::column_major : Order::row_major;
  Pcg32 generator(arguments.chosen_seed());
  const LazyTensor tensor =
      new_tensor(dtype, parse_shape(arguments.shape), order, arguments.chosen_initializer(), generator);
  save_output({.tensors = {{std::filesystem::path(arguments.output).stem().string(), tensor}}}, arguments, arguments,
              Dialect::ours);
}

}  // namespace

Command new_command() {
  return command_of(
      {"new", "Make a tensor", {{"A layer's first weights", "--shape 64x32 --init xavier --seed 7 -o fresh.npy"}}},
      run_new);
}

}  // namespace tensorloupe::app
