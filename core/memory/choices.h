#pragma once

#include <array>
#include <string_view>

#include "core/memory/access.h"
#include "core/memory/signal.h"

namespace tensorloupe {

enum class Topic : uint8_t { addresses, bits, access, bandwidth, map, signal };
enum class Tint : uint8_t { value, address, row, slice };

enum class Memories : uint8_t { both, global, shared };

template <class Choice>
struct ChoiceInfo {
  Choice choice;
  std::string_view name;
  std::string_view title;
  std::string_view description;
};

inline constexpr auto kTopics = std::to_array<ChoiceInfo<Topic>>({
    {Topic::addresses, "addresses", "Addresses", "Where each element lies in memory."},
    {Topic::bits, "bits", "Bits", "How one element is encoded."},
    {Topic::access, "access", "Access", "What it costs when 32 threads read at once."},
    {Topic::bandwidth, "bandwidth", "Bandwidth", "How fast such reads are on this machine, beside the model."},
    {Topic::map, "map", "Map", "Where the tensors lie in their file or allocation."},
    {Topic::signal, "signal", "Signal", "What an initializer does to a signal in a deep stack of layers."},
});

inline constexpr auto kTints = std::to_array<ChoiceInfo<Tint>>({
    {Tint::value, "value", "By value", "The heatmap's colours."},
    {Tint::address, "address", "By address", "Dark at the start of memory, bright at its end."},
    {Tint::row, "row", "By row", "One colour for each row of the view."},
    {Tint::slice, "slice", "By slice", "One colour for each matrix of a higher rank, such as each channel."},
});

inline constexpr auto kMemories = std::to_array<ChoiceInfo<Memories>>({
    {Memories::both, "both", "Both", "Sectors and banks."},
    {Memories::global, "global", "Global", "Only global memory, with its sectors and lines."},
    {Memories::shared, "shared", "Shared", "Only shared memory, with its banks."},
});

// What the memory panel is set to show.
struct DiagramChoices {
  bool operator==(const DiagramChoices&) const = default;

  Topic topic = Topic::addresses;
  Tint tint = Tint::value;
  bool shows_path = false;
  WarpShape warp = WarpShape::row;
  Memories memory = Memories::both;
  bool shows_sectors = false;
  Stack stack;
  bool compares_initializers = true;
  bool conceals = false;  // Hides whatever would answer a lesson's question.
};

}  // namespace tensorloupe
