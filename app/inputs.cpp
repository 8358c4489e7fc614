#include "app/inputs.h"

#include "app/console.h"
#include "core/base/text.h"

namespace tensorloupe::app {
namespace {

void print_notes(const std::string& path, std::span<const std::string> notes) {
  constexpr size_t kMostNotes = 50;
  for (const std::string& note : notes.first(std::min(notes.size(), kMostNotes)))
    print_message(fmt("{}: {}", printable(path), note));
  if (notes.size() > kMostNotes)
    print_message(fmt("{}: and {}", printable(path), counted(std::ssize(notes) - int64_t{kMostNotes}, "more note")));
}

}  // namespace

TensorFile open_input(const std::string& path, const Arguments& arguments) {
  try {
    TensorFile file = open_tensor_file(path, arguments.open_options());
    if (file.tensors.empty() && (file.skipped_tensors > 0 || !file.incomplete.empty()))
      fail("{}: no tensor can be read: {}", printable(path), file.notes.front());
    if (file.is_untyped)
      file.notes.emplace_back("a bare buffer does not say what it holds; read as u8. See --as-dtype and --as-shape");
    if (!file.decodings.empty()) {
      file.notes.push_back(fmt("{} as stored, with no scales applied; --decode gives their values",
                               counted(std::ssize(file.decodings), "quantized weight")));
    }
    print_notes(path, file.notes);
    return file;
  } catch (const UnknownFormat& error) {
    fail("{}. For raw data, give --as-dtype and --as-shape", error.what());
  }
}

View chosen_view(const std::string& expression, const NamedTensor& named) {
  const Shape& shape = named.tensor.layout.shape;
  return in_context(fmt("tensor {} ({})", in_quotes(named.name), shape_text(shape)),
                    [&] { return parse_view(expression, shape); });
}

TensorFile narrowed(TensorFile file, const Arguments& arguments) {
  std::vector<NamedTensor> chosen;
  chosen.reserve(file.tensors.size());
  for (const size_t index : choose_tensors(file, arguments.tensors)) {
    NamedTensor& named = chosen.emplace_back(std::move(file.tensors[index]));
    if (!arguments.view.empty()) named.tensor = apply_view(named.tensor, chosen_view(arguments.view, named));
    if (const std::optional<ComplexPart> part = arguments.chosen_part()) named.tensor = lazy_part(named.tensor, *part);
    // What is chosen is what is wanted, not the memory around it.
    if (named.reread) named.reread->in_same_memory = false;
  }
  file.tensors = std::move(chosen);
  file.origin = nullptr;  // Converting writes a file afresh.
  return file;
}

void check_all_listed(const TensorFile& file, const std::string& path) {
  if (!file.incomplete.empty())
    fail("{}: {}. For the tensors that are here, give --tensor '*'", printable(path), file.incomplete);
}

TensorFile open_for_values(const Arguments& arguments) {
  TensorFile file = narrowed(open_input(arguments.path, arguments), arguments);
  if (arguments.tensors.empty()) check_all_listed(file, arguments.path);
  check_undamaged(file.tensors);
  return file;
}

TensorCache single_pass_cache(const Arguments& arguments) {
  // A comparison holds several tensors at once, and all of it is to stay under 1 GiB of the host's memory.
  constexpr int64_t kLargestOnHost = int64_t{128} << 20;
  const Device device = arguments.chosen_device();
  const int64_t usual = device == Device::cpu ? kLargestOnHost : TensorCache::Limits::usual(device).largest_loaded;
  return {device, TensorCache::Limits{0, arguments.chosen_memory().value_or(usual)}};
}

void take_versions(TensorFile& file, const StorageVersions& versions) {
  for (NamedTensor& named : file.tensors) {
    if (const auto edited = versions.find(named.tensor.storage); edited != versions.end())
      named.tensor.storage = edited->second;
  }
}

void save_output(const TensorFile& file, const Arguments& arguments, Dialect default_dialect) {
  TensorCache cache = single_pass_cache(arguments);
  std::vector<std::string> notes;
  with_progress("Writing", [&] {
    notes = save_tensor_file(file, arguments.output, arguments.save_options(default_dialect), cache);
  });
  print_notes(arguments.output, notes);
}

StillRequest still_request(const NamedTensor& named, const Arguments& arguments, TensorCache& cache) {
  const DisplaySettings display = arguments.display_settings();
  std::string title = named.name + (arguments.view.empty() ? "" : " " + arguments.view);
  if (!arguments.part.empty()) title += fmt(" ({})", arguments.part);
  return StillRequest::of_everything(
      title, cache.device() == Device::cpu ? cache.open_once(named.tensor) : cache.open(named.tensor), display);
}

}  // namespace tensorloupe::app
