#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "core/base/text.h"

namespace tensorloupe::app {
namespace {

struct RenderArguments : PictureOptions {
  void declare(Command& command) {
    declare_file(command);
    command.add("-o,--output", &output, "The PNG file").required().naming(Option::Names::files);
    command.add("--size", &size, "WIDTHxHEIGHT (default 1280x960)");
    command.add("--bare", &bare, "The heatmap alone, stretched to fill the size");
    declare_display(command);
  }

  std::string output;
  bool bare = false;
};

void run_render(const RenderArguments& arguments) {
  const PixelSize size = arguments.size.empty() ? PixelSize{1280, 960} : PixelSize::parse(arguments.size);
  TensorCache cache = single_pass_cache(arguments);
  const TensorFile file = open_input(arguments.path, arguments);
  const std::vector<size_t> chosen = choose_main_tensors(file, arguments.tensors);
  if (chosen.empty()) fail("{} has no tensors", arguments.path);
  if (chosen.size() > 1) {
    fail("{}: a picture shows one tensor, not {}; choose one with --tensor, such as {}", arguments.path, chosen.size(),
         in_quotes(file.tensors[chosen.front()].name));
  }
  write_output(arguments.path, arguments.output, [&] {
    with_progress("Rendering", [&] {
      save_figure(still_request(narrowed(file, arguments).tensors.front(), arguments, cache), size, arguments.bare,
                  arguments.output);
    });
  });
}

}  // namespace

Command render_command() {
  return command_of({"render",
                     "Save a heatmap as a PNG figure",
                     {{"A figure with axes and a colour bar", "model.safetensors --tensor wpe.weight -o wpe.png"},
                      {"The picture alone", "model.safetensors --tensor wpe.weight --bare --size 512x512 -o wpe.png"}}},
                    run_render);
}

}  // namespace tensorloupe::app
