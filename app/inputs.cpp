#include "app/inputs.h"

#include "app/console.h"
#include "core/analysis/pass.h"
#include "core/analysis/spared.h"
#include "core/base/remote_files.h"
#include "core/base/text.h"
#include "core/compute/cpu/parallel.h"
#include "core/formats/fetching.h"
#include "core/tensor/block_types.h"

namespace tensorloupe::app {
namespace {

void print_notes(const std::string& path, std::span<const std::string> notes) {
  constexpr size_t kMostNotes = 50;
  for (const std::string& note : notes.first(std::min(notes.size(), kMostNotes)))
    print_message(fmt("{}: {}", printable(path), note));
  if (notes.size() > kMostNotes)
    print_message(fmt("{}: and {}", printable(path), counted(std::ssize(notes) - int64_t{kMostNotes}, "more note")));
}

// `cropped` names a tensor of which only a part is kept, if there is one.
std::string left_out_of(const TensorFile& file, std::span<const size_t> chosen, const std::string& cropped) {
  if (chosen.size() == file.tensors.size()) return cropped.empty() ? "" : "the rest of " + in_quotes(cropped);
  return fmt("{} of its {}", with_commas(std::ssize(file.tensors) - std::ssize(chosen)),
             counted(std::ssize(file.tensors), "tensor"));
}

}  // namespace

void announce_fetching(const TensorFile& file, int64_t most_bytes) {
  if (const int64_t bytes = std::min(most_bytes, bytes_to_fetch(file)); bytes >= kNotableFetch)
    print_message(fmt("{}: this fetches up to {}; Ctrl+C stops it, and what has come is kept",
                      printable(file.source.filename().string()), short_bytes(bytes)));
}

void announce_fetching(const TensorFile& file, std::span<const std::string> patterns) {
  if (!is_stand_in(file.source)) return;
  int64_t bytes = 0;
  for (const NamedTensor& named : file.tensors) {
    const auto chooses = [&](const std::string& glob) { return named.name == glob || matches_glob(named.name, glob); };
    if (patterns.empty() || std::ranges::any_of(patterns, chooses))
      bytes += std::min(named.tensor.storage->input_bytes(), named.tensor.byte_reach().length());
  }
  announce_fetching(file, bytes);
}

TensorFile open_input(const std::string& path, const InputOptions& arguments, Decode usual) {
  arguments.chosen_memory();  // A mistyped option is told before any file is read.
  try {
    TensorFile file = open_tensor_file(path, arguments.open_options(usual));
    if (file.tensors.empty() && (file.skipped_tensors > 0 || !file.incomplete.empty()))
      fail("{}: no tensor can be read: {}", printable(path), file.notes.front());
    if (file.is_untyped)
      file.notes.emplace_back("a bare buffer does not say what it holds; read as u8. See --as-dtype and --as-shape");
    if (!file.decodings.empty() && file.opened_with.decode == Decode::no && !arguments.stored) {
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

TensorFile narrowed(TensorFile file, const InputOptions& arguments) {
  std::vector<NamedTensor> chosen;
  chosen.reserve(file.tensors.size());
  const std::vector<size_t> indices = choose_tensors(file, arguments.tensors);
  std::string cropped;
  for (const size_t index : indices) {
    NamedTensor& named = chosen.emplace_back(std::move(file.tensors[index]));
    const auto size_before = std::pair(named.tensor.layout.count(), is_complex(named.tensor.dtype));
    if (!arguments.view.empty()) {
      named.tensor = apply_view(named.tensor, chosen_view(arguments.view, named));
      named.codes = nullptr;
      file.is_cut_by_view = true;
    }
    if (const std::optional<ComplexPart> part = arguments.chosen_part()) named.tensor = lazy_part(named.tensor, *part);
    if (size_before != std::pair(named.tensor.layout.count(), is_complex(named.tensor.dtype))) cropped = named.name;
    // What is chosen is what is wanted, not the memory around it.
    if (named.reread) named.reread->in_same_memory = false;
  }
  file.left_out = left_out_of(file, indices, cropped);
  file.tensors = std::move(chosen);
  file.origin = nullptr;  // Converting writes a file afresh.
  return file;
}

void check_all_listed(const TensorFile& file, const std::string& path) {
  if (!file.incomplete.empty())
    fail("{}: {}. For the tensors that are here, give --tensor '*'", printable(path), file.incomplete);
}

std::vector<TensorFile> open_operands(std::span<const std::string> paths, const InputOptions& arguments) {
  InputOptions options = arguments;
  options.decode = false;
  std::vector<TensorFile> files;
  files.reserve(paths.size());
  for (const std::string& path : paths) files.push_back(open_input(path, options, Decode::beside_parts));
  return files;
}

void check_spares_operands(std::span<const TensorFile> files, const SavingOptions& arguments) {
  for (const TensorFile& file : files) {
    const auto is_output = [&](const std::filesystem::path& part) {
      std::error_code not_there;
      return std::filesystem::equivalent(part, arguments.output, not_there);
    };
    if (!arguments.force && (is_source_of(file, arguments.output) || std::ranges::any_of(file.parts, is_output)))
      fail("{}: the formula reads it, and saving would replace it; choose another name, or give --force",
           printable(arguments.output));
  }
}

void check_codes_are_meant(const TensorFile& file, const InputOptions& arguments) {
  if (arguments.stored || arguments.decode) return;
  const auto check = [&](const std::string& codes, const std::string& scheme) {
    if (codes.ends_with(".weight") && std::ranges::count(arguments.tensors, codes) > 0)
      fail("{} holds codes ({}), not the weight's values; give --stored to edit them", in_quotes(codes), scheme);
  };
  for (const Undecoded& weight : file.not_decoded) check(weight.name, weight.scheme);
  if (file.opened_with.decode != Decode::no) return;
  for (const auto& decoding : file.decodings) check(decoding->parts.front(), decoding->scheme);
}

TensorFile open_for_values(const InputOptions& arguments, Decode usual) {
  TensorFile file = narrowed(open_input(arguments.path, arguments, usual), arguments);
  if (arguments.tensors.empty()) check_all_listed(file, arguments.path);
  check_undamaged(file.tensors);
  announce_fetching(file);
  return file;
}

Effort Effort::of(const TensorFile& file, double each_value) {
  constexpr double kDecoding = 2;
  Effort effort;
  for (const NamedTensor& named : file.tensors) {
    const bool is_packed = named.decoded_by || is_block_type(named.tensor.dtype);
    effort.core_seconds +=
        1e-9 * static_cast<double>(work_for(named.tensor)) * (each_value + (is_packed ? kDecoding : 0));
    effort.bytes += static_cast<double>(work_for(named.tensor)) * (is_packed ? 1 : element_size(named.tensor.dtype));
  }
  return effort;
}

TensorCache single_pass_cache(const DeviceOptions& arguments, std::optional<Effort> effort) {
  const auto [device, limits] = single_pass_setup(arguments, effort);
  return {device, limits};
}

TensorCache::Setup single_pass_setup(const DeviceOptions& arguments, std::optional<Effort> effort) {
  // Several tensors are held at once, and all of it is to stay under 512 MiB of the host's memory.
  constexpr int64_t kLargestOnHost = int64_t{64} << 20;
  constexpr double kCudaStartSeconds = 0.35;
  const double cores = cpu::core_count();
  // The cores feed the GPU too, up to what the bus takes.
  const double upload_speed = std::min(4e9 * cores, 40e9);
  const bool cpu_is_sooner = effort && effort->core_seconds / cores < kCudaStartSeconds + effort->bytes / upload_speed;
  const Device device = arguments.device == "auto" && cpu_is_sooner ? Device::cpu : arguments.chosen_device();
  const int64_t usual = device == Device::cpu ? kLargestOnHost : TensorCache::Limits::usual(device).largest_loaded;
  return {device, TensorCache::Limits{0, arguments.chosen_memory().value_or(usual)}};
}

void save_output(TensorFile file, const InputOptions& input, const SavingOptions& arguments, Dialect default_dialect) {
  TensorCache cache = single_pass_cache(input);
  const SaveOptions options = arguments.save_options(default_dialect);
  const std::string spared = options.dtype ? spare_from_cast(file, *options.dtype, input.tensors, cache) : "";
  std::vector<std::string> notes;
  try {
    with_progress("Writing", [&] { notes = save_tensor_file(file, arguments.output, options, cache); });
  } catch (const WouldLose& refusal) {
    fail("{}, or give --force", refusal.what());
  }
  if (!spared.empty() && !saves_as_tcnn(file, arguments.output, options)) notes.insert(notes.begin(), spared);
  print_notes(arguments.output, notes);
}

void write_output(const std::string& input, const std::string& output, const std::function<void()>& write) {
  std::error_code not_there;
  if (std::filesystem::equivalent(input, output, not_there))
    fail("{}: that would replace the tensors with a picture; choose another name", printable(output));
  const bool replaces = std::filesystem::exists(output, not_there);
  write();
  if (replaces) print_message(fmt("{}: {}", printable(output), kReplacedNote));
}

StillRequest still_request(const NamedTensor& named, const PictureOptions& arguments, TensorCache& cache) {
  const DisplaySettings display = arguments.display_settings();
  std::string title = named.name + (arguments.view.empty() ? "" : " " + arguments.view);
  if (!arguments.part.empty()) title += fmt(" ({})", arguments.part);
  return StillRequest::of_everything(
      title,
      cache.device() == Device::cpu ? cache.open(named.tensor, TensorCache::Use::once) : cache.open(named.tensor),
      display);
}

}  // namespace tensorloupe::app
