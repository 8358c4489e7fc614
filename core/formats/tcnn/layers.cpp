#include "core/formats/tcnn/layers.h"

#include <array>

#include "core/base/text.h"
#include "core/formats/tcnn/settings.h"
#include "core/tensor/layout.h"

namespace tensorloupe::tcnn {
namespace {

bool is_fully_fused(const Json& config) {
  const std::string otype = word_setting(config, "otype", "mlp");
  if (otype == "fullyfusedmlp" || otype == "megakernelmlp") return true;
  if (otype != "mlp" && otype != "cutlassmlp") fail("unknown network {}", in_quotes(string_field(config, "otype")));
  return false;
}

}  // namespace

Mlp::Mlp(const Json& config, bool before_september_2022)
    : is_fused(is_fully_fused(config)),
      alignment(before_september_2022 && !is_fused ? 8 : 16),
      neurons(count_setting(config, "n_neurons", 128, 1, 1 << 16)),
      hidden_layers(count_setting(config, "n_hidden_layers", 5, is_fused ? 1 : 0, 1 << 10)),
      is_siren(word_setting(config, "activation", "relu") == "sine") {}

void Mlp::add_to(Network& network, std::string_view prefix, int64_t padded_inputs, int64_t outputs) const {
  for (int64_t layer = 0; layer <= hidden_layers; ++layer) {
    const bool is_last = layer == hidden_layers;
    const std::string role = is_last ? "output" : layer == 0 ? "input" : fmt("hidden_{}", layer - 1);
    network.parts.push_back({fmt("{}mlp_{}", prefix, role),
                             {is_last ? round_up(outputs, alignment) : neurons, layer == 0 ? padded_inputs : neurons},
                             !is_siren    ? Init::xavier
                             : layer == 0 ? Init::siren_first
                                          : Init::siren});
  }
}

void add_grids(Network& network, std::string_view prefix, const InputEncoding& encoding) {
  constexpr size_t kMostGrids = 16;
  if (encoding.grids.size() > kMostGrids)
    fail("{} grids are more than the {} supported", encoding.grids.size(), kMostGrids);
  for (size_t number = 0; number < encoding.grids.size(); ++number) {
    const Grid& grid = encoding.grids[number];
    const std::string name = fmt("{}grid{}_level_", prefix, number == 0 ? "" : std::to_string(number + 1));
    int64_t size = 0;
    for (const int64_t entries : grid.level_entries) size += entries * grid.features;
    int64_t offset = 0;
    for (size_t level = 0; level < grid.level_entries.size(); ++level) {
      const Shape shape{grid.level_entries[level], grid.features};
      network.parts.push_back({name + std::to_string(level), shape, Init::uniform, size, offset});
      offset += element_count(shape);
    }
  }
}

Network plain_network(const Json& encoding, const Mlp& mlp, int64_t input_dims, int64_t output_dims) {
  const InputEncoding input = InputEncoding::of(encoding, input_dims);
  Network network;
  mlp.add_to(network, "", input.padded_width(mlp.alignment), output_dims);
  add_grids(network, "", input);
  return network;
}

int64_t Network::parameter_count() const {
  int64_t count = 0;
  for (const Part& part : parts) count += element_count(part.shape);
  return count;
}

void fail_to_fit(const Network& network, std::string_view conditions, int64_t count) {
  fail("{}it describes {} parameters, but the file holds {}", conditions, network.parameter_count(), count);
}

std::optional<int> place_in_blob(std::string_view name) {
  constexpr auto kOrder = std::to_array<std::string_view>(
      {"mlp_input", "mlp_hidden_#", "mlp_output", "density_mlp_input", "density_mlp_hidden_#", "density_mlp_output",
       "rgb_mlp_input", "rgb_mlp_hidden_#", "rgb_mlp_output", "grid_level_#", "grid#_level_#", "dir_grid_level_#",
       "dir_grid#_level_#"});
  std::string pattern;
  for (const char letter : name) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !pattern.ends_with('#')) pattern += is_digit ? '#' : letter;
  }
  const auto* found = std::ranges::find(kOrder, pattern);
  return found == kOrder.end() ? std::nullopt : std::optional(static_cast<int>(found - kOrder.begin()));
}

}  // namespace tensorloupe::tcnn
