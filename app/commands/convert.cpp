#include "app/commands/commands.h"

#include "app/inputs.h"

namespace tensorloupe::app {
namespace {

struct ConvertArguments : InputOptions, SavingOptions {
  void declare(Command& command) {
    declare_file(command);
    declare_part(command);
    declare_saving(command);
  }
};

void run_convert(const ConvertArguments& arguments) {
  save_output(open_for_values(arguments, Decode::no), arguments, arguments, Dialect::ours);
}

}  // namespace

Command convert_command() {
  return command_of(
      {"convert",
       "Save tensors or views in another format or type",
       {{"Quantize the matrices", "model.safetensors --dtype q8_0 -o model.gguf"},
        {"A corner, for a spreadsheet", "model.safetensors --tensor wpe.weight --view '[:8, :8]' -o corner.csv"}}},
      run_convert);
}

}  // namespace tensorloupe::app
