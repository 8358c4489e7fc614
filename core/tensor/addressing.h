#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/tensor/index_map.h"
#include "core/tensor/layout.h"

namespace tensorloupe {

// Between the indices of a view and the slots of its buffer, which hold one element each.
class Addressing {
 public:
  // With a map, the layout gives positions, and the map turns those into slots.
  explicit Addressing(Layout layout, std::optional<IndexMap> map = {});

  const Layout& layout() const { return layout_; }
  const Shape& shape() const { return layout_.shape; }
  const std::optional<IndexMap>& map() const { return map_; }

  int64_t slot_of(const Index& index) const;

  // Up to `most` of the indices that name the slot. Strides that interleave on a vast scale may hide some.
  std::vector<Index> indices_at(int64_t slot, size_t most) const;

  // The sum that gives a slot: with letters, or with the numbers of one index and its result.
  std::string formula(const std::optional<Index>& index) const;

 private:
  struct Axis {
    int number;
    int64_t stride;        // Without its sign.
    int64_t inner_reach;   // The most that the axes after this one add.
    int64_t inner_factor;  // What divides all that they can add.
  };
  struct Search;
  void search(Search& state, size_t depth, int64_t rest) const;

  Layout layout_;
  std::optional<IndexMap> map_;
  std::vector<Axis> axes_;  // Longer than 1, by falling stride.
  int64_t lowest_ = 0;
};

// Fails, naming an element that is outside, unless the layout stays within so many slots.
void check_inside_buffer(const Layout& layout, int64_t slots);

// For a reshape that Layout::reshaped refuses: two steps along one new axis that differ in memory.
std::string why_reshape_copies(const Layout& layout, const Shape& new_shape);

}  // namespace tensorloupe
