#include "core/compute/streaming.h"

#include "core/base/portable.h"
#include "core/base/progress.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/memory.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

template <class Load>
auto where_it_fits(Device device, const Load& load) {
  try {
    return load(device);
  } catch (const OutOfMemory&) {
    if (device == Device::cpu) throw;
  }
  return load(Device::cpu);
}

void split(const Layout& layout, const Slab& box, int64_t most, int64_t skippable, std::vector<Slab>& slabs) {
  const Layout part = box.within(layout);
  const std::vector<int> axes = part.axes_in_memory_order();
  const auto outer = std::ranges::find_if(axes, [&](int axis) { return part.shape[axis] > 1; });
  if (outer == axes.end() || part.strides[*outer] == 0) return slabs.push_back(box);
  const int64_t stride = std::abs(part.strides[*outer]);
  const int64_t inner = reach_of(sliced(part, *outer, 0, 1)).length();
  const bool is_whole = inner <= most && stride - inner <= skippable;
  const int64_t step = is_whole ? (most - inner) / stride + 1 : 1;
  for (int64_t first = 0; first < part.shape[*outer]; first += step) {
    Slab piece = box;
    piece.origin[*outer] += first;
    piece.shape[*outer] = std::min(step, part.shape[*outer] - first);
    if (is_whole) {
      slabs.push_back(std::move(piece));
    } else {
      split(layout, piece, most, skippable, slabs);
    }
  }
}

}  // namespace

Storage streamed_storage(int64_t bytes, Device device, int64_t slab_bytes, ReadAt read, MakeOnGpu make) {
  auto source = std::make_shared<const Storage::Source>(slab_bytes, std::move(read), std::move(make));
  return {nullptr, bytes, device, true, {}, std::move(source)};
}

void read_streamed(const Storage& storage, int64_t offset, std::span<std::byte> out) {
  storage.streamed_from->read(offset, out);
}

Storage load_bytes(const Storage& storage, Reach bytes, Device device) {
  if (device != Device::cpu && storage.streamed_from->make && bytes.length() > 0)
    return storage.streamed_from->make(bytes);
  const Backend& backend = backend_for(device);
  Storage loaded = backend.allocate(bytes.length());
  backend.read_into(
      loaded, [&](int64_t offset, std::span<std::byte> out) { read_streamed(storage, bytes.first + offset, out); });
  return loaded;
}

Tensor in_memory(const Tensor& tensor) {
  if (!is_streamed(tensor.storage)) return tensor;
  return where_it_fits(tensor.device(),
                       [&](Device chosen) { return load_reach(tensor, reach_of(tensor.layout), chosen); });
}

Tensor load_reach(const Tensor& tensor, Reach elements, Device device) {
  // From a multiple of 16 elements, so that the GPU's packets lie as they would in the whole.
  const Unit unit = unit_of(tensor.dtype);
  const int64_t grain = std::max<int64_t>(unit.elements, 16);
  const Reach units{elements.first / grain * grain / unit.elements, divide_up(elements.end, unit.elements)};
  Tensor loaded{load_bytes(tensor.storage, units.times(unit.bytes), device), tensor.dtype, tensor.layout};
  loaded.layout.offset -= units.first * unit.elements;
  return loaded;
}

int64_t slab_elements(const Tensor& tensor) {
  const Unit unit = unit_of(tensor.dtype);
  return std::max<int64_t>(tensor.storage.streamed_from->slab_bytes / unit.bytes, 1) * unit.elements;
}

int64_t skippable_elements(const Tensor& tensor) {
  // A slab costs a system call, and on a GPU several round trips.
  const Unit unit = unit_of(tensor.dtype);
  return (int64_t{tensor.device() == Device::cpu ? 64 : 4096} << 10) / unit.bytes * unit.elements;
}

Layout Slab::within(Layout layout) const {
  layout.offset = layout.offset_of(origin);
  layout.shape = shape;
  return layout;
}

int64_t Slab::whole_position(int64_t position, const Shape& whole) const {
  return within(Layout::dense(whole)).offset_of(unravel(position, shape));
}

std::vector<Slab> slabs_of(const Layout& layout, int64_t most_elements, int64_t skippable) {
  std::vector<Slab> slabs;
  if (layout.count() > 0) split(layout, Slab::all_of(layout.shape), most_elements, skippable, slabs);
  return slabs;
}

Tensor slab_in_memory(const Tensor& tensor, const Slab& slab, Device device) {
  Tensor box = tensor.with_layout(slab.within(tensor.layout));
  if (!is_streamed(tensor.storage)) return box;
  if (reach_of(box.layout).length() <= 2 * box.layout.count()) return load_reach(box, reach_of(box.layout), device);
  Tensor copy = allocate_tensor(device, value_type(box.dtype), slab.shape).with_layout(dense_like(box.layout));
  cast_elements(box, copy);
  return copy;
}

std::vector<Slab> slabs_of_whole_lines(const Layout& layout, int axis, int64_t most_elements) {
  const Slab all = Slab::all_of(layout.shape);
  const std::vector<int> axes = layout.axes_in_memory_order();
  const auto cut = std::ranges::find_if(axes, [&](int other) { return other != axis && layout.shape[other] > 1; });
  if (cut == axes.end() || layout.count() == 0) return {all};
  const int64_t size = layout.shape[*cut];
  const int64_t step = std::max<int64_t>(most_elements / (layout.count() / size), 1);
  std::vector<Slab> slabs;
  for (int64_t first = 0; first < size; first += step) {
    const Layout part = sliced(layout, *cut, first, std::min(step, size - first));
    for (Slab& slab : part.count() > most_elements ? slabs_of_whole_lines(part, axis, most_elements)
                                                   : std::vector{Slab::all_of(part.shape)}) {
      slab.origin[*cut] += first;
      slabs.push_back(std::move(slab));
    }
  }
  return slabs;
}

void for_each_piece(Device device, int64_t pieces, const std::function<Sequel(int64_t, Device)>& work) {
  // A slab for the CPU is small enough to stay in one core's cache between being read and being used.
  const int64_t batch = device == Device::cpu ? 128 : 1;
  for (int64_t done = 0; done < pieces; done += batch) {
    report_progress(done, pieces);
    std::vector<Sequel> sequels(std::min(batch, pieces - done));
    const ProgressScope scope(done, std::ssize(sequels), pieces);
    const auto run = [&](int64_t i, int64_t /*end*/) {
      sequels[i] = where_it_fits(device, [&](Device chosen) { return work(done + i, chosen); });
    };
    if (sequels.size() == 1) {
      run(0, 1);
    } else {
      cpu::parallel_for(std::ssize(sequels), 1, run);
    }
    for (const Sequel& sequel : sequels) sequel();
  }
}

}  // namespace tensorloupe
