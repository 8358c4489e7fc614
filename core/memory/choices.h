#pragma once

#include <array>
#include <string_view>

#include "core/memory/cute/study.h"
#include "core/memory/kernel/typed_access.h"
#include "core/memory/signal.h"

namespace tensorloupe {

enum class Topic : uint8_t { addresses, bits, access, bandwidth, map, signal, cute };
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
    {Topic::cute, "cute", "CuTe", "A CuTe layout, or which thread holds what of a tensor core's tile."},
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
  bool has_kernel() const { return is_typed && (topic == Topic::access || topic == Topic::bandwidth); }
  // Its cells need not be the tensor's.
  bool has_own_cells() const { return topic == Topic::cute || has_kernel(); }

  Topic topic = Topic::addresses;
  Tint tint = Tint::value;
  bool shows_path = false;
  WarpShape warp = WarpShape::row;
  bool is_typed = false;  // The access is `typed`, and not `warp`.
  TypedAccess typed;
  bool shows_fixes = false;
  TypedLayout cute;
  bool shows_banks = false;  // Of a CuTe layout, in the place of its offsets.
  Index cute_place{0, 0};    // The marked row and column, round which a large layout is magnified.
  Memories memory = Memories::both;
  bool shows_sectors = false;
  Stack stack;
  bool compares_initializers = true;
  bool conceals = false;  // Hides whatever would answer a lesson's question.
  bool is_task = false;   // A lesson asks for a better index, so all else is fixed.
};

}  // namespace tensorloupe
