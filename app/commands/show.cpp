#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/document/workspace.h"

namespace tensorloupe::app {
namespace {

struct ShowArguments : PictureOptions {
  void declare(Command& command) {
    declare_file(command);
    command.add("--size", &size, "COLUMNSxLINES (default: the terminal's)");
    declare_display(command);
  }
};

void run_show(const ShowArguments& arguments) {
  const TensorFile file = narrowed(open_input(arguments.path, arguments), arguments);
  if (file.tensors.empty()) fail("{} has no tensors", arguments.path);
  print_heatmaps(file, arguments);
}

}  // namespace

void print_heatmaps(const TensorFile& file, const PictureOptions& arguments) {
  if (file.tensors.empty()) return;
  std::span<const NamedTensor> shown = file.tensors;
  if (arguments.tensors.empty() && shown.size() > 1) {
    shown = shown.subspan(most_telling_tensor(file), 1);
    print_message(fmt("showing 1 of {} tensors; choose others with --tensor", file.tensors.size()));
  }
  TerminalSize size = terminal_size(Stream::out).value_or(TerminalSize{80, 24});
  if (!arguments.size.empty()) size = {PixelSize::parse(arguments.size).width, PixelSize::parse(arguments.size).height};
  // In colour even into a pipe, because `ssh host tensorloupe show` has no terminal.
  const bool color = environment_variable("NO_COLOR").empty() && environment_variable("TERM") != "dumb";
  TensorCache cache = single_pass_cache(arguments);
  for (const NamedTensor& named : shown)
    print(render_for_terminal(still_request(named, arguments, cache), size.columns, size.rows, color));
}

Command show_command() {
  return command_of({"show", "Draw a heatmap in the terminal", {{"Over SSH", "model.safetensors --tensor wpe.weight"}}},
                    run_show);
}

}  // namespace tensorloupe::app
