#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "core/base/text.h"

namespace tensorloupe::app {

void run_render(const Arguments& arguments) {
  const PixelSize size = arguments.size.empty() ? PixelSize{1280, 960} : PixelSize::parse(arguments.size);
  TensorCache cache = single_pass_cache(arguments);
  const TensorFile file = open_input(arguments.path, arguments);
  const std::vector<size_t> chosen = choose_main_tensors(file, arguments.tensors);
  if (chosen.empty()) fail("{} has no tensors", arguments.path);
  if (chosen.size() > 1) {
    fail("{}: a picture shows one tensor, not {}; choose one with --tensor, such as {}", arguments.path, chosen.size(),
         in_quotes(file.tensors[chosen.front()].name));
  }
  write_output(arguments, [&] {
    with_progress("Rendering", [&] {
      save_figure(still_request(narrowed(file, arguments).tensors.front(), arguments, cache), size, arguments.bare,
                  arguments.output);
    });
  });
}

}  // namespace tensorloupe::app
