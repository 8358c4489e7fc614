#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/memory/laid_out_tensor.h"
#include "core/tensor/addressing.h"

namespace tensorloupe {

// A view and the buffer under it: what lies in each slot.
class MemoryModel {
 public:
  enum class Role : uint8_t { in_view, shared, outside_view, neighbour, padding };

  // Another tensor in the same allocation.
  struct Neighbour {
    std::string name;
    Reach bytes;
  };

  // If the view is a copy, `shown` may be that copy, which spares making another.
  explicit MemoryModel(const LaidOutTensor& laid_out, std::vector<Neighbour> neighbours = {},
                       const LazyStorage::Pointer& shown = {});

  const LaidOutTensor& laid_out() const { return laid_out_; }
  DType dtype() const { return buffer_.dtype; }
  const Addressing& addressing() const { return view_; }
  const Shape& shape() const { return view_.shape(); }
  int64_t slots() const { return view_.map() ? view_.map()->slots() : slots_in(buffer_); }

  Role role_of(int64_t slot) const;
  const Neighbour* neighbour_at(int64_t slot) const;

  // Where to read a slot's value: an offset into the storage of buffer(). Empty for the padding of an index map.
  std::optional<int64_t> offset_of(int64_t slot) const { return view_.map() ? view_.map()->position_at(slot) : slot; }
  const LazyTensor& buffer() const { return buffer_; }

  // Which element of the whole tensor an index of the view shows, by its position in row-major order.
  int64_t whole_position(const Index& index) const;

  // If a reshape made the view a copy: what was copied, so that slot n holds its nth element, and why. Else null.
  const std::shared_ptr<const MemoryModel>& copied_from() const { return copied_from_; }
  const std::string& reason_for_copy() const { return reason_for_copy_; }

 private:
  MemoryModel(LaidOutTensor laid_out, const LazyTensor& buffer, const Layout& layout,
              const std::optional<IndexMap>& map);

  LaidOutTensor laid_out_;
  LazyTensor buffer_;  // With the layout of all that belongs to the tensor.
  Addressing view_;
  Addressing whole_;
  std::vector<Layout> positions_;      // The view, resolved over a row-major tensor.
  std::vector<Neighbour> neighbours_;  // With rising starts and ends: none lies inside another.
  std::shared_ptr<const MemoryModel> copied_from_;
  std::string reason_for_copy_;
};

}  // namespace tensorloupe
