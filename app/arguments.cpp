#include "app/arguments.h"

#include <charconv>
#include <cmath>

#include "core/base/names.h"
#include "core/compute/backend.h"
#include "core/compute/summarize.h"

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

Device Arguments::chosen_device() const { return choose_device(device); }

std::optional<int64_t> Arguments::chosen_memory() const {
  if (memory.empty()) return std::nullopt;
  const std::string text = lower_case(memory);
  const size_t unit_at = std::min(text.find_first_of("kmgt"), text.size());
  const std::string_view unit = std::string_view(text).substr(unit_at);
  const double number = parse_real(trimmed(std::string_view(text).substr(0, unit_at))).value_or(0);
  const bool is_unit = unit.size() == 1 || (unit.size() > 1 && (unit.substr(1) == "b" || unit.substr(1) == "ib"));
  const double bytes =
      is_unit ? std::ldexp(number, 10 * static_cast<int>(std::string_view("kmgt").find(unit.front()) + 1)) : 0;
  if (std::isnan(bytes) || bytes < 1024 || bytes > 0x1p60)
    fail("--memory must be a size such as 512M or 1.5G, and at least 1K, not {}", in_quotes(memory));
  return static_cast<int64_t>(bytes);
}

std::string Arguments::requested_route() const {
  if (device == "auto") return route;
  if (route != "auto" && (route == "cpu") != (device == "cpu"))
    fail("--route {} and --device {} contradict each other", route, device);
  return chosen_device() == Device::cpu ? "cpu" : route;
}

DisplaySettings Arguments::display_settings() const {
  return {colormap == "auto" ? nullptr : &colormap_named(colormap),
          row_named(all_summaries(), summary, "summary").summary,
          RangeRule::parse(range),
          symlog,
          true,
          chosen_part().value_or(ComplexPart::magnitude)};
}

std::optional<ComplexPart> Arguments::chosen_part() const {
  return part.empty() ? std::nullopt : std::optional(row_named(all_complex_parts(), part, "part").part);
}

OpenOptions Arguments::open_options(std::optional<Decode> usual) const {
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
  if (!separator.empty()) options.table.separator = separator_named(separator);
  if (!decimal.empty()) options.table.decimal_mark = decimal.front();
  if (flat && options.asks_for_layers()) fail("--flat contradicts a config or dims");
  return options;
}

SaveOptions Arguments::save_options(Dialect default_dialect) const {
  SaveOptions options{.dialect = dialect.empty() ? default_dialect : dialect == "tcnn" ? Dialect::tcnn : Dialect::ours};
  options.accepts_loss = force;
  options.keeps_metadata = keeps_metadata;
  if (!dtype.empty()) options.dtype = parse_dtype(dtype);
  if (!encoding.empty()) options.encoding = encoding == "bytes" ? JsonEncoding::bytes : JsonEncoding::values;
  return options;
}

Initializer Arguments::chosen_initializer() const {
  Initializer result = initializer_named(initializer);
  if ((low || high) && result.kind != Init::uniform)
    fail("--low and --high apply only to uniform; {} takes --scale", initializer);
  result.scale = number_option("--scale", scale, result.scale);
  result.low = number_option("--low", low, result.low);
  result.high = number_option("--high", high, result.high);
  return result;
}

uint64_t Arguments::chosen_seed() const {
  uint64_t number = 0;
  const std::string_view text = seed;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end())
    fail("--seed must be a whole number from 0 to 2^64 - 1, not {}", in_quotes(seed));
  return number;
}

}  // namespace tensorloupe::app
