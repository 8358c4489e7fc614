#include "app/inputs.h"

#include "app/console.h"
#include "core/base/text.h"

namespace tensorloupe::app {

TensorFile open_input(const std::string& path, const Arguments& arguments) {
  try {
    TensorFile file = open_tensor_file(path, arguments.open_options());
    if (file.is_untyped)
      file.notes.emplace_back("a bare buffer does not say what it holds; read as u8. See --as-dtype and --as-shape");
    for (const std::string& note : file.notes) print_message(fmt("{}: {}", printable(path), note));
    return file;
  } catch (const UnknownFormat& error) {
    fail("{}. For raw data, give --as-dtype and --as-shape", error.what());
  }
}

View chosen_view(const Arguments& arguments, const NamedTensor& named) {
  const Shape& shape = named.tensor.layout.shape;
  return in_context(fmt("tensor {} ({})", in_quotes(named.name), shape_text(shape)),
                    [&] { return parse_view(arguments.view, shape); });
}

TensorFile narrowed(TensorFile file, const Arguments& arguments) {
  std::vector<NamedTensor> chosen;
  for (const size_t index : choose_tensors(file, arguments.tensors)) {
    const NamedTensor& named = file.tensors[index];
    chosen.push_back(
        {named.name, apply_view(named.tensor, chosen_view(arguments, named)), named.is_auxiliary, named.reread});
    // What is chosen is what is wanted, not the memory around it.
    if (named.reread) chosen.back().reread->in_same_memory = false;
  }
  file.tensors = std::move(chosen);
  return file;
}

TensorCache single_pass_cache(const Arguments& arguments) { return {arguments.chosen_device(), 0}; }

void save_output(const TensorFile& file, const Arguments& arguments, Dialect default_dialect) {
  TensorCache cache = single_pass_cache(arguments);
  std::vector<std::string> notes;
  with_progress("Writing", [&] {
    notes = save_tensor_file(file, arguments.output, arguments.save_options(default_dialect), cache);
  });
  for (const std::string& note : notes) print_message(fmt("{}: {}", arguments.output, note));
}

StillRequest still_request(const NamedTensor& named, const Arguments& arguments, TensorCache& cache) {
  const DisplaySettings display = arguments.display_settings();
  return StillRequest::of_everything(named.name + (arguments.view.empty() ? "" : " " + arguments.view),
                                     cache.load(named.tensor), display);
}

}  // namespace tensorloupe::app
