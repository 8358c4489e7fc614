#include "app/options.h"

#include <charconv>

#include "core/base/names.h"
#include "core/compute/backend.h"
#include "core/compute/summarize.h"
#include "core/tensor/block_types.h"

namespace tensorloupe::app {
namespace {

char separator_named(const std::string& name) {
  if (name == "tab" || name == "\\t") return '\t';
  if (name == "space") return ' ';
  if (name.size() != 1 || name.find_first_of("\"#\r\n") == 0)
    fail("--separator must be one character, tab or space, not {}", in_quotes(name));
  return name.front();
}

}  // namespace

double number_option(std::string_view name, const std::optional<std::string>& text, double otherwise) {
  const std::optional<double> number = text ? parse_real(*text) : otherwise;
  if (!number) fail("{} must be a number, not {}", name, in_quotes(text.value_or("")));
  return *number;
}

std::vector<std::string> dtype_names() { return names_in(kBlockTypes, names_in(all_dtypes())); }

void DeviceOptions::declare_device(Command& command) {
  command.add("--device", &device, "Where to compute").one_of({"auto", "cuda", "cpu"});
  command.add("--memory", &memory, "Such as 512M. A larger tensor is streamed, not loaded");
}

void DeviceOptions::declare_route(Command& command) {
  command.add("--route", &route, "How pictures reach the screen").one_of({"auto", "interop", "copy", "cpu"});
}

void InputOptions::declare_tensors(Command& command) {
  command
      .add(
          "--tensor", [this](const std::string& name) { tensors.push_back(name); },
          "An exact name, or else a glob; may be repeated")
      .naming(Option::Names::tensors);
  command.add("--stored", &stored, "Scaled and packed weights as their codes and scales");
  command.add("--decode", &decode, "As their values: the default, unless they are listed or saved");
  declare_device(command);
}

void InputOptions::declare_choice(Command& command) {
  declare_tensors(command);
  command.add("--view", &view, "A NumPy view, such as '[0:64, ::2].T'");
  command.group = "Tables, where the text is ambiguous";
  command.add("--separator", &separator, "Between cells: a character, tab or space");
  command.add("--decimal", &decimal, "The decimal mark").one_of({".", ","});
  command.add("--header-rows", &header_rows, "How many rows come before the values").at_least(0);
  command.group = "tiny-cuda-nn and instant-ngp";
  command.add("--config", &config, "The JSON config that cuts the parameters into layers").naming(Option::Names::files);
  command.add("--input-dims", &input_dims, "The inputs of the encoding");
  command.add("--output-dims", &output_dims, "The outputs of the network");
  command.add("--flat", &flat, "Leave the parameters as one flat tensor");
  command.group = "Raw bytes, and reinterpreting the chosen tensors";
  command.add("--as-dtype", &reading.dtype, "The type that the bytes hold").such_as(dtype_names());
  command.add("--as-shape", &reading.shape, "Such as 64x32; one size may be -1");
  command.add("--as-layout", &reading.order, "Row- or column-major").one_of({"row", "col"});
  command.add("--as-pitch", &reading.pitch, "Bytes from one row, or column, to the next");
  command.add("--as-strides", &reading.strides, "In elements, such as 32,1");
  command.add("--as-offset", &reading.offset, "The byte at which the first element lies");
  command.add("--raw", &raw, "Read the file as bytes, whatever it looks like");
  command.group.clear();
}

void InputOptions::declare_file(Command& command) {
  command.add("PATH", &path, "A file, a model's folder, or the id of a model in the Hugging Face cache").required();
  declare_choice(command);
}

void InputOptions::declare_part(Command& command) {
  command.add("--part", &part, "Of complex values: " + list_names(all_complex_parts()))
      .such_as(names_in(all_complex_parts()));
}

void PictureOptions::declare_display(Command& command) {
  command.add("--colormap", &colormap, "auto, " + list_names(all_colormaps()))
      .such_as(names_in(all_colormaps(), {"auto"}));
  command.add("--range", &range, "auto, minmax, percentile[:P], sigma[:K] or LOW:HIGH")
      .such_as({"auto", "minmax", "percentile", "sigma"});
  command.add("--summary", &summary, "What a pixel shows of its elements: " + list_names(all_summaries()))
      .such_as(names_in(all_summaries()));
  declare_part(command);
  command.add("--symlog", &symlog, "Logarithmic colours for both signs");
}

void SavingOptions::declare_output(Command& command, std::string help) {
  command.add("-o,--output", &output, std::move(help)).required().naming(Option::Names::files);
  command.add("--shard-size", &shard_size, "Such as 5G. The output is then a folder of safetensors shards");
  command.add("--force", &force, "Replace the source with less than it held, or a model's shard");
  command.add("--keep-metadata", &keeps_metadata, "Carry all metadata into a part, or out of a pickle");
}

void SavingOptions::declare_saving(Command& command) {
  declare_output(command, fmt("Its extension decides the format: {}; or none, for a model's folder",
                              join(writable_extensions(), ", ")));
  command.add("--dtype", &dtype, all_dtype_names()).such_as(dtype_names());
  command.add("--encoding", &encoding, "How our JSON holds elements").one_of({"values", "bytes"});
  command.add("--format", &dialect, "The dialect of .json and .msgpack").one_of({"tensorloupe", "tcnn"});
}

void InitializerOptions::declare_initializer(Command& command, const char* further_names) {
  command.add("--init", &initializer, list_names(all_initializers()) + further_names)
      .required()
      .such_as(names_in(all_initializers()));
  command.add("--seed", &seed, "Seeds pcg32 (default 1337)");
  command.add("--scale", &scale, "Multiplies every value (default 1)");
  command.add("--low", &low, "The lower bound of uniform (default -1)");
  command.add("--high", &high, "The upper bound of uniform (default 1)");
}

Device DeviceOptions::chosen_device() const { return choose_device(device); }

std::optional<int64_t> DeviceOptions::chosen_memory() const {
  if (memory.empty()) return std::nullopt;
  try {
    return parse_bytes(memory, Kilo::power_of_two);
  } catch (const Error&) {
    fail("--memory must be a size such as 512M or 1.5G, and at least 1K, not {}", in_quotes(memory));
  }
}

std::string DeviceOptions::requested_route() const {
  if (device == "auto") return route;
  if (route != "auto" && (route == "cpu") != (device == "cpu"))
    fail("--route {} and --device {} contradict each other", route, device);
  return chosen_device() == Device::cpu ? "cpu" : route;
}

DisplaySettings PictureOptions::display_settings() const {
  return {colormap == "auto" ? nullptr : &colormap_named(colormap),
          row_named(all_summaries(), summary, "summary").summary,
          RangeRule::parse(range),
          symlog,
          true,
          chosen_part().value_or(ComplexPart::magnitude)};
}

std::optional<ComplexPart> InputOptions::chosen_part() const {
  return part.empty() ? std::nullopt : std::optional(row_named(all_complex_parts(), part, "part").part);
}

OpenOptions InputOptions::open_options(std::optional<Decode> usual) const {
  if (decode && stored) fail("--decode and --stored contradict each other");
  OpenOptions options{.config = config,
                      .input_dims = input_dims,
                      .output_dims = output_dims,
                      .stays_flat = flat,
                      .raw = raw,
                      .reading = reading.parse(),
                      .chosen = tensors,
                      .table = {.header_rows = header_rows},
                      .decode = usual};
  // Reinterpreting is about the bytes that are stored.
  if (stored || (usual && options.reading != Reading())) options.decode = Decode::no;
  if (decode) options.decode = Decode::instead_of_parts;
  options.asks_for_updates = decode;
  if (!separator.empty()) options.table.separator = separator_named(separator);
  if (!decimal.empty()) options.table.decimal_mark = decimal.front();
  if (flat && options.asks_for_layers()) fail("--flat contradicts a config or dims");
  return options;
}

SaveOptions SavingOptions::save_options(Dialect default_dialect) const {
  SaveOptions options{.dialect = dialect.empty() ? default_dialect : dialect == "tcnn" ? Dialect::tcnn : Dialect::ours};
  options.accepts_loss = force;
  options.keeps_metadata = keeps_metadata;
  if (!shard_size.empty())
    options.shard_bytes = in_context("--shard-size", [&] { return parse_bytes(shard_size, Kilo::thousand); });
  if (!dtype.empty()) options.dtype = parse_dtype(dtype);
  if (!encoding.empty()) options.encoding = encoding == "bytes" ? JsonEncoding::bytes : JsonEncoding::values;
  return options;
}

Initializer InitializerOptions::chosen_initializer() const {
  Initializer result = initializer_named(initializer);
  if ((low || high) && result.kind != Init::uniform)
    fail("--low and --high apply only to uniform; {} takes --scale", initializer);
  result.scale = number_option("--scale", scale, result.scale);
  result.low = number_option("--low", low, result.low);
  result.high = number_option("--high", high, result.high);
  return result;
}

uint64_t InitializerOptions::chosen_seed() const {
  uint64_t number = 0;
  const std::string_view text = seed;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end())
    fail("--seed must be a whole number from 0 to 2^64 - 1, not {}", in_quotes(seed));
  return number;
}

}  // namespace tensorloupe::app
