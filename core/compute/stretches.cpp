#include "core/compute/stretches.h"

#include <algorithm>
#include <cstring>

#include "core/base/portable.h"
#include "core/compute/quantized.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

std::vector<int> long_axes_in_memory_order(const Layout& layout) {
  std::vector<int> axes = layout.axes_in_memory_order();
  std::erase_if(axes, [&](int axis) { return layout.shape[axis] == 1; });
  return axes;
}

// Such a block could lie in two boxes, and would be rounded twice.
bool lines_share_blocks(const Layout& layout, int64_t block) {
  const std::vector<int> axes = long_axes_in_memory_order(layout);
  int64_t covered = reach_of(layout).first % block + 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const int64_t stride = std::abs(layout.strides[*axis]);
    if (axis != axes.rbegin() && (stride % block != 0 || stride < covered)) return true;
    covered += (layout.shape[*axis] - 1) * stride;
  }
  return false;
}

void find_boxes(const Layout& layout, const Slab& box, Reach wanted, std::vector<Slab>& boxes) {
  const Layout part = box.within(layout);
  const Reach reach = reach_of(part);
  if (!reach.meets(wanted)) return;
  if (reach.first >= wanted.first && reach.end <= wanted.end) return boxes.push_back(box);

  // Counted from the lowest address, slice i reaches from i · stride to i · stride + inner.
  const int axis = long_axes_in_memory_order(part).front();
  const int64_t size = part.shape[axis];
  const int64_t stride = std::abs(part.strides[axis]);
  const int64_t inner = reach.length() - (size - 1) * stride;
  const int64_t low = std::max<int64_t>(wanted.first - reach.first, 0);
  const int64_t high = std::min(wanted.end, reach.end) - reach.first;
  const int64_t first_touched = low / stride;
  const int64_t end_touched = divide_up(high, stride);
  const int64_t first_inside = divide_up(low, stride);
  const int64_t end_inside = std::max(first_inside, high < inner ? 0 : (high - inner) / stride + 1);
  for (const Reach slices :
       {Reach{first_touched, first_inside}, {first_inside, end_inside}, {end_inside, end_touched}}) {
    if (slices.length() <= 0) continue;
    Slab piece = box;
    piece.origin[axis] += part.strides[axis] > 0 ? slices.first : size - slices.end;
    piece.shape[axis] = slices.length();
    find_boxes(layout, piece, wanted, boxes);
  }
}

Reach whole_grains(Reach wanted, int64_t grain, int64_t bytes) {
  return {wanted.first / grain * grain, std::min(bytes, divide_up(wanted.end, grain) * grain)};
}

std::vector<Storage> for_host(std::vector<Storage> inputs) {
  for (Storage& input : inputs) {
    if (is_streamed(input) && input.device != Device::cpu)
      input = streamed_storage(input.bytes, Device::cpu, std::min(input.streamed_from->slab_bytes, kCpuSlab),
                               input.streamed_from->read);
  }
  return inputs;
}

}  // namespace

void for_each_box(const Stretch& stretch, DType dtype, const Layout& layout, const WriteBox& write) {
  const Reach elements{elements_in(dtype, stretch.first), elements_in(dtype, stretch.first + stretch.bytes.bytes)};
  std::vector<Slab> boxes;
  find_boxes(layout, Slab::all_of(layout.shape), elements, boxes);
  for (const Slab& box : boxes) {
    Layout local = box.within(layout);
    local.offset -= elements.first;
    write(box, {stretch.bytes, dtype, std::move(local)});
  }
}

bool lie_alike(const Layout& a, const Layout& b) {
  return long_axes_in_memory_order(a) == long_axes_in_memory_order(b);
}

Recipe casting_recipe(DType from_type, const Layout& from, DType to_type, const Layout& to) {
  const auto make = [=](std::span<const Storage> inputs, const Stretch& output) {
    if (is_block_type(to_type)) zero(output.bytes);  // Its blocks are decoded before they are written.
    for_each_box(output, to_type, to, [&](const Slab& box, const Tensor& elements) {
      cast_elements({inputs.front(), from_type, box.within(from)}, elements);
    });
  };
  return {make, unit_of(to_type).bytes, !lie_alike(from, to)};
}

int64_t ViewChange::grain() const {
  const bool splits_blocks = is_block_type(dtype) && lines_share_blocks(chain.front(), block_type(dtype).elements);
  return needs_all_at_once || chain.size() > 1 || splits_blocks ? 0 : unit_of(dtype).bytes;
}

void ViewChange::apply(const Stretch& stretch) const {
  const auto through = !is_block_type(dtype) ? write_through : reads_values ? change_quantized : write_quantized;
  if (grain() == 0) {
    return through(stretch.bytes, dtype, chain,
                   [&](const Tensor& values) { write(Slab::all_of(values.layout.shape), values); });
  }
  // Blocks take many times their memory once they are decoded.
  const int64_t step = is_block_type(dtype) ? memory_bytes(dtype, int64_t{1} << 24) : stretch.bytes.bytes;
  for (int64_t done = 0; done < stretch.bytes.bytes; done += step) {
    const Storage part = part_of(stretch.bytes, {done, std::min(done + step, stretch.bytes.bytes)});
    for_each_box({part, stretch.first + done}, dtype, chain.front(), [&](const Slab& box, const Tensor& elements) {
      through(part, dtype, std::array{elements.layout}, [&](const Tensor& values) { write(box, values); });
    });
  }
}

Storage computed_storage(int64_t bytes, Device device, int64_t slab_bytes, const Recipe& recipe,
                         std::vector<Storage> inputs, std::optional<Storage> before) {
  auto read = [bytes, recipe, inputs = for_host(inputs), before](int64_t offset, std::span<std::byte> out) {
    if (out.empty()) return;
    const auto [first, end] = whole_grains({offset, offset + std::ssize(out)}, recipe.grain, bytes);
    const bool fits = first == offset && end - first == std::ssize(out) &&
                      reinterpret_cast<uintptr_t>(out.data()) % alignof(std::max_align_t) == 0;
    const Storage room = fits ? Storage{{std::shared_ptr<void>(), out.data()}, end - first, Device::cpu}
                              : cpu_backend().allocate(end - first);
    if (before) read_streamed(*before, first, {room.data(), room.data() + room.bytes});
    recipe.make(inputs, {room, first});
    if (!fits) std::memcpy(out.data(), room.data() + (offset - first), out.size());
  };
  auto make = [bytes, device, recipe, inputs = std::move(inputs), before = std::move(before)](Reach wanted) {
    const Reach whole = whole_grains(wanted, recipe.grain, bytes);
    const Storage room = before ? load_bytes(*before, whole, device) : backend_for(device).allocate(whole.length());
    recipe.make(inputs, {room, whole.first});
    return part_of(room, {wanted.first - whole.first, wanted.end - whole.first});
  };
  if (recipe.is_costly && device != Device::cpu) {
    const auto fetch = [make, device](int64_t offset, std::span<std::byte> out) {
      if (!out.empty())
        backend_for(device).copy_bytes(out.data(), make({offset, offset + std::ssize(out)}).data(), std::ssize(out));
    };
    return streamed_storage(bytes, device, slab_bytes, fetch, make);
  }
  return streamed_storage(bytes, device, slab_bytes, std::move(read),
                          device == Device::cpu || recipe.needs_host ? MakeOnGpu() : std::move(make));
}

Tensor derived_tensor(const Tensor& source, DType dtype, const Shape& shape, MakeBox make) {
  constexpr int64_t kLargestOnHost = int64_t{64} << 20;
  const Layout layout = Layout::dense(shape);
  const int64_t bytes = memory_bytes(dtype, layout.count());
  const bool is_large = is_streamed(source.storage) || (source.device() == Device::cpu && bytes > kLargestOnHost);
  if (!is_large || !lie_alike(source.layout, layout)) {
    Tensor whole = allocate_tensor(source.device(), dtype, shape);
    make(source, Slab::all_of(shape), whole);
    return whole;
  }
  const auto make_stretch = [=, make = std::move(make)](std::span<const Storage> inputs, const Stretch& output) {
    for_each_box(output, dtype, layout, std::bind_front(make, Tensor{inputs.front(), source.dtype, source.layout}));
  };
  const int64_t slab = is_streamed(source.storage) ? memory_bytes(source.dtype, slab_elements(source)) : kCpuSlab;
  return {computed_storage(bytes, source.device(), slab, {make_stretch, element_size(dtype)}, {source.storage}), dtype,
          layout};
}

}  // namespace tensorloupe
