#include "core/memory/memory_model.h"

#include <algorithm>

#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

// An index map rearranges positions in row-major order, so its values are read from a tensor that lies that way.
LazyTensor first_buffer(const LaidOutTensor& laid_out) {
  const LazyTensor& whole = laid_out.whole;
  if (!laid_out.map || whole.layout == Layout::dense(whole.layout.shape)) return whole;
  return lazy_dense_copy(whole, Order::row_major);
}

// Other gaps hold values that the tensor has no use for, such as the rest of a larger one.
bool is_pitched(const LazyTensor& tensor) {
  const Layout& layout = tensor.layout;
  if (!pitch_of(layout) || layout.offset != 0) return false;
  const int outermost = layout.axes_in_memory_order().front();
  return slots_in(tensor) <= layout.shape[outermost] * layout.strides[outermost];
}

}  // namespace

MemoryModel::MemoryModel(LaidOutTensor laid_out, const LazyTensor& buffer, const Layout& layout,
                         const std::optional<IndexMap>& map)
    : laid_out_(std::move(laid_out)),
      buffer_(buffer),
      view_(layout, map),
      whole_(buffer.layout, map),
      positions_(laid_out_.view.resolve(Layout::dense(laid_out_.whole.layout.shape))) {}

MemoryModel::MemoryModel(const LaidOutTensor& laid_out, std::vector<Neighbour> neighbours,
                         const LazyStorage::Pointer& shown)
    : MemoryModel(laid_out, first_buffer(laid_out), laid_out.whole.layout, laid_out.map) {
  std::vector<Shape> copy_shapes;
  const std::vector<Layout> chain = laid_out.view.resolve(buffer_.layout, &copy_shapes);
  view_ = Addressing(chain.front(), laid_out.map);
  std::ranges::stable_sort(neighbours, {}, [](const Neighbour& other) { return other.bytes.first; });
  for (Neighbour& other : neighbours) {
    if (!laid_out.map && (neighbours_.empty() || other.bytes.end > neighbours_.back().bytes.end))
      neighbours_.push_back(std::move(other));
  }
  for (size_t i = 1; i < chain.size(); ++i) {
    const auto source = std::make_shared<const MemoryModel>(*this);
    LazyTensor copy = lazy_dense_copy({buffer_.storage, buffer_.dtype, chain[i - 1]}, Order::row_major);
    if (shown && !laid_out.map && i + 1 == chain.size()) copy.storage = shown;
    *this = MemoryModel(laid_out, copy, chain[i], std::nullopt);
    copied_from_ = source;
    reason_for_copy_ = why_reshape_copies(chain[i - 1], copy_shapes[i - 1]);
  }
}

const MemoryModel::Neighbour* MemoryModel::neighbour_at(int64_t slot) const {
  if (neighbours_.empty()) return nullptr;
  const Reach bytes = LazyTensor{buffer_.storage, buffer_.dtype, {{}, {}, slot}}.byte_reach();
  const auto found =
      std::ranges::upper_bound(neighbours_, bytes.first, {}, [](const Neighbour& other) { return other.bytes.end; });
  return found != neighbours_.end() && found->bytes.meets(bytes) ? &*found : nullptr;
}

MemoryModel::Role MemoryModel::role_of(int64_t slot) const {
  if (const size_t users = view_.indices_at(slot, 2).size(); users > 0) return users > 1 ? Role::shared : Role::in_view;
  if (!whole_.indices_at(slot, 1).empty()) return Role::outside_view;
  if (neighbour_at(slot) != nullptr) return Role::neighbour;
  return whole_.map() || (is_pitched(buffer_) && !laid_out_.is_restrided) ? Role::padding : Role::outside_view;
}

int64_t MemoryModel::whole_position(const Index& index) const {
  int64_t position = positions_.back().offset_of(index);
  for (size_t i = positions_.size() - 1; i-- > 0;)
    position = positions_[i].offset_of(unravel(position, positions_[i].shape));
  return position;
}

}  // namespace tensorloupe
