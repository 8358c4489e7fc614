#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/compute/backend.h"
#include "core/tensor/layout.h"

// Tensors that are never in memory as a whole. Their storage has no data(): the operations of this folder read it a
// slab at a time, or else all at once through in_memory.
namespace tensorloupe {

// On the CPU, a slab stays in a core's cache. On a GPU, it keeps many threads reading.
inline constexpr int64_t kCpuSlab = int64_t{1} << 20;
inline constexpr int64_t kGpuSlab = int64_t{256} << 20;

using MakeOnGpu = std::function<Storage(Reach bytes)>;

struct Storage::Source {
  int64_t slab_bytes;
  ReadAt read;
  MakeOnGpu make = {};  // For what is computed, so that it need not pass through the host.
};

// Slabs of up to `slab_bytes` are computed on `device`.
Storage streamed_storage(int64_t bytes, Device device, int64_t slab_bytes, ReadAt read, MakeOnGpu make = {});
inline bool is_streamed(const Storage& storage) { return storage.streamed_from != nullptr; }

// A tensor that is in memory comes back as it is. Of a streamed one, only the part that the layout reaches is read, so
// the offset changes. Where the device has no room, the result is on the host.
Tensor in_memory(const Tensor& tensor);

// The rest are for streamed tensors.
void read_streamed(const Storage& storage, int64_t offset, std::span<std::byte> out);

Storage load_bytes(const Storage& storage, Reach bytes, Device device);
// The elements of a storage from `first` on, under the tensor's layout, which may reach beyond them.
Tensor load_reach(const Tensor& tensor, Reach elements, Device device);

// How many elements of a storage fit a slab, and how many it is cheaper to read than to skip.
int64_t slab_elements(const Tensor& tensor);
int64_t skippable_elements(const Tensor& tensor);

// A box of a tensor's indices.
struct Slab {
  static Slab all_of(const Shape& shape) { return {Index(shape.size()), shape}; }
  Layout within(Layout layout) const;
  // From a position in the box to one in the whole `shape`, both in row-major order.
  int64_t whole_position(int64_t position, const Shape& whole) const;

  Index origin;
  Shape shape;
};
std::vector<Slab> slabs_of(const Layout& layout, int64_t most_elements, int64_t skippable);

// For work that needs all of one axis at once. A slab has at least one line, however long.
std::vector<Slab> slabs_of_whole_lines(const Layout& layout, int axis, int64_t most_elements);

// The slab alone. Of a streamed tensor it is read to `device`, without what lies between its lines if that is much.
Tensor slab_in_memory(const Tensor& tensor, const Slab& slab, Device device);

// Calls work(piece, device) for each of `pieces`, on several threads if that suits the device, and again with the host
// if the GPU has no room. What that returns is then called, in order and on this thread.
using Sequel = std::function<void()>;
void for_each_piece(Device device, int64_t pieces, const std::function<Sequel(int64_t, Device)>& work);

// Calls merge(slab, work(slab, loaded)) for each slab, as above.
template <class Work, class Merge>
void for_each_slab(const Tensor& tensor, const Work& work, const Merge& merge) {
  const std::vector<Slab> slabs = slabs_of(tensor.layout, slab_elements(tensor), skippable_elements(tensor));
  for_each_piece(tensor.device(), std::ssize(slabs), [&](int64_t piece, Device device) -> Sequel {
    const Slab& slab = slabs[piece];
    const Tensor part = tensor.with_layout(slab.within(tensor.layout));
    return [&, result = work(slab, load_reach(part, reach_of(part.layout), device))] { merge(slab, result); };
  });
}

}  // namespace tensorloupe
