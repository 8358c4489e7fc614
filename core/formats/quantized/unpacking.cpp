#include "core/formats/quantized/unpacking.h"

#include <numeric>

#include "core/compute/element_jobs.h"

namespace tensorloupe::quantized {
namespace {

std::vector<LazyStorage::Pointer> storages_of(std::span<const LazyTensor> parts) {
  std::vector<LazyStorage::Pointer> storages;
  storages.reserve(parts.size());
  for (const LazyTensor& part : parts) storages.push_back(part.storage);
  return storages;
}

std::vector<Tensor> tensors_in(std::span<const Storage> inputs, std::span<const LazyTensor> parts) {
  std::vector<Tensor> tensors;
  tensors.reserve(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) tensors.push_back({inputs[i], parts[i].dtype, parts[i].layout});
  return tensors;
}

LazyTensor flat(const LazyTensor& tensor) {
  return apply_view(tensor, View(tensor.layout.shape).reshape({tensor.layout.count()}));
}

}  // namespace

LazyTensor as_bytes(const LazyTensor& tensor) {
  const LazyTensor dense =
      tensor.layout.is_dense(Order::row_major) ? tensor : lazy_dense_copy(tensor, Order::row_major);
  const int size = element_size(dense.dtype);
  return {dense.storage, DType::u8, {{dense.layout.count() * size}, {1}, dense.layout.offset * size}};
}

// A GPU wants many short items, side by side.
int64_t run_length(Device device) { return device == Device::cpu ? 256 : 8; }

LazyTensor unpacked_by_boxes(const Shape& shape, std::span<const LazyTensor> parts, UnpackBox unpack,
                             bool reads_across_memory) {
  const Layout dense = Layout::dense(shape);
  auto make = [dense, kept = std::vector(parts.begin(), parts.end()), unpack = std::move(unpack)](
                  std::span<const Storage> inputs, const Stretch& output) {
    const std::vector<Tensor> tensors = tensors_in(inputs, kept);
    for_each_box(output, DType::f32, dense, [&](const Slab& box, const Tensor& out) { unpack(tensors, box, out); });
  };
  return {LazyStorage::made(memory_bytes(DType::f32, element_count(shape)), storages_of(parts),
                            {std::move(make), sizeof(float), reads_across_memory}),
          DType::f32, dense};
}

LazyTensor unpacked(const Shape& shape, const CodeStream& stream) {
  const int64_t total = element_count(shape);
  const int64_t group = std::clamp<int64_t>(stream.group, 1, std::max<int64_t>(total, 1));
  std::vector parts{as_bytes(stream.codes), flat(stream.scales), flat(stream.levels)};
  const auto make = [parts, stream, group](std::span<const Storage> inputs, const Stretch& output) {
    const std::vector<Tensor> tensors = tensors_in(inputs, parts);
    const Device device = output.bytes.device;
    const int64_t first = output.first / 4;
    const int64_t count = output.bytes.bytes / 4;
    if (count == 0) return;
    const Slab groups{{first / group}, {divide_up(count, group)}};
    const Tensor codes = on_device(
        slab_in_memory(tensors[0], {{first * stream.bits / 8}, {divide_up(count * stream.bits, 8)}}, device), device);
    const Tensor scales = floats_of(tensors[1], groups, device);
    const Tensor levels = floats_of(tensors[2], Slab::all_of(tensors[2].layout.shape), device);
    const int64_t run = run_length(device);
    run_job(device, {LevelJob{reinterpret_cast<const uint8_t*>(codes.storage.data()) + codes.layout.offset, stream.bits,
                              stream.is_high_first, count, run, group, floats_in(levels), floats_in(scales),
                              stream.offset, reinterpret_cast<float*>(output.bytes.data())},
                     divide_up(count, run), run});
  };
  // Whole groups that begin at whole bytes.
  const int64_t grain = memory_bytes(DType::f32, std::lcm<int64_t>(group, 8));
  return {LazyStorage::made(memory_bytes(DType::f32, total), storages_of(parts), {make, grain}), DType::f32,
          Layout::dense(shape)};
}

}  // namespace tensorloupe::quantized
