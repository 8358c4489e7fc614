#include "tensorloupe/dlpack.h"

#include <algorithm>
#include <memory>

#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/compute/memory.h"
#include "core/tensor/encoding.h"
#include "core/tensor/packing.h"

namespace tensorloupe {
namespace {

std::string type_text(DLDataType type) { return fmt("(code {}, bits {}, lanes {})", type.code, type.bits, type.lanes); }

// One DLPack element, as a Tensor holds it.
struct Held {
  DType dtype;
  Shape further_axes;
};

// With a byte for each lane that is narrower.
Held held_as_lanes(DLDataType type) {
  Held held{DType::u8, type.lanes > 1 ? Shape{type.lanes} : Shape{}};
  std::optional<DType> dtype = dtype_with_code(type.code, type.bits);
  if (!dtype && type.code == kDLComplex && type.bits % 2 == 0) {
    dtype = dtype_with_code(kDLFloat, type.bits / 2);
    held.further_axes.push_back(2);
  }
  if (type.code == kDLOpaqueHandle) dtype = dtype_with_code(kDLUInt, type.bits);
  if (type.code <= kDLUInt && type.bits > 0 && type.bits < 8) dtype = dtype_with_code(type.code, 8);
  if (!dtype || type.lanes == 0) fail("DLPack type {} is not supported", type_text(type));
  held.dtype = *dtype;
  return held;
}

bool is_packed(DLDataType type, uint64_t flags) {
  return type.bits < 8 && (flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED) == 0;
}

// Empty for packed elements that do not fill whole bytes.
std::optional<Held> held_in_place(DLDataType type, uint64_t flags) {
  Held held = held_as_lanes(type);
  if (type.bits < 8) held.dtype = dtype_with_code(type.code, type.bits).value_or(held.dtype);
  if (!is_packed(type, flags)) return held;
  const int bits = type.bits * type.lanes;
  if (bits % 8 != 0) return std::nullopt;
  return Held{DType::u8, bits > 8 ? Shape{bits / 8} : Shape{}};
}

Device device_of(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost || device.device_type == kDLROCMHost)
    return Device::cpu;
  if (device.device_type != kDLCUDA && device.device_type != kDLCUDAManaged)
    fail("DLPack device type {} is neither host nor CUDA memory", static_cast<int>(device.device_type));
  cuda_backend();
  if (device.device_type == kDLCUDA && device.device_id != cuda_status().index)
    fail("the tensor is on GPU {}, but Tensorloupe works on GPU {}", device.device_id, cuda_status().index);
  return Device::cuda;
}

Layout layout_of(const DLTensor& source) {
  if (source.ndim < 0 || source.ndim > kMaxRank) fail("a DLPack tensor cannot have {} axes here", source.ndim);
  if (source.ndim > 0 && source.shape == nullptr) fail("the DLPack tensor has no shape");
  Layout layout = Layout::dense({source.shape, source.shape + source.ndim});
  if (source.strides != nullptr) layout.strides.assign(source.strides, source.strides + source.ndim);
  reach_of(layout);
  return layout;
}

Layout with_further_axes(Layout layout, const Shape& axes) {
  const Layout inner = Layout::dense(axes);
  for (int64_t& stride : layout.strides) {
    if (__builtin_mul_overflow(stride, inner.count(), &stride)) fail("the strides are too large");
  }
  layout.shape.insert(layout.shape.end(), inner.shape.begin(), inner.shape.end());
  layout.strides.insert(layout.strides.end(), inner.strides.begin(), inner.strides.end());
  return layout;
}

// Keeps the leading axes where each line along the last fills whole bytes.
Layout bit_stream_layout(const Layout& layout, int element_bits) {
  if (!layout.is_dense(Order::row_major)) fail("elements of {} bits must be packed without strides", element_bits);
  if (layout.count() > INT64_MAX / element_bits) fail("shape {} is too large", shape_text(layout.shape));
  Shape shape = layout.shape;
  if (shape.empty() || shape.back() * element_bits % 8 != 0) shape = {layout.count()};
  shape.back() = divide_up(shape.back() * element_bits, 8);
  return Layout::dense(shape);
}

Tensor unpacked(const Tensor& bytes, DLDataType type, const Layout& layout) {
  const Held held = held_as_lanes(type);
  const Tensor packed = allocate_tensor(Device::cpu, DType::u8, bytes.layout.shape);
  copy_tensor(bytes, packed);
  const Tensor host = allocate_tensor(Device::cpu, held.dtype, with_further_axes(layout, held.further_axes).shape);
  const std::span<std::byte> elements(host.storage.data(), host.storage.bytes);
  unpack_bits({packed.storage.data(), static_cast<size_t>(packed.storage.bytes)}, type.bits, elements);
  if (type.code == kDLInt) {
    for (std::byte& element : elements)
      element = static_cast<std::byte>(sign_extended(std::to_integer<uint64_t>(element), type.bits));
  }
  Tensor result = make_tensor(bytes.device(), held.dtype, host.layout.shape);
  copy_tensor(host, result);
  return result;
}

Tensor import_tensor(const DLTensor& source, uint64_t flags, const std::shared_ptr<void>& owner,
                     PackedElements packed) {
  const Layout layout = layout_of(source);
  const DLDataType type = source.dtype;
  const std::optional<Held> held = held_in_place(type, flags);
  std::byte* data = source.data == nullptr ? nullptr : static_cast<std::byte*>(source.data) + source.byte_offset;
  Tensor tensor = external_tensor(
      device_of(source.device), data, held ? held->dtype : DType::u8,
      held ? with_further_axes(layout, held->further_axes) : bit_stream_layout(layout, type.bits * type.lanes), owner);
  tensor.storage.read_only = (flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  return is_packed(type, flags) && packed == PackedElements::unpack ? unpacked(tensor, type, layout) : tensor;
}

template <class Managed>
std::shared_ptr<void> take_ownership(Managed* managed) {
  if (managed == nullptr) fail("the DLPack tensor is null");
  return std::shared_ptr<Managed>(managed, [](Managed* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
}

// The inverse of what importing `type` does to a layout.
Layout exported_layout(const Tensor& tensor, DLDataType type, uint64_t flags) {
  Layout layout = tensor.layout;
  const auto refuse = [&] {
    fail("{} {} with strides ({}) cannot be exported as DLPack type {}", dtype_name(tensor.dtype),
         shape_text(tensor.layout.shape), join(tensor.layout.strides, ", "), type_text(type));
  };
  const std::optional<Held> held = held_in_place(type, flags);
  if (tensor.dtype != (held ? held->dtype : DType::u8)) refuse();
  if (!held) {
    const int bits = type.bits * type.lanes;
    if (layout.rank() == 0 || !layout.is_dense(Order::row_major) || layout.shape.back() * 8 % bits != 0) refuse();
    layout.shape.back() = layout.shape.back() * 8 / bits;
    return Layout::dense(layout.shape);
  }
  const int rank = layout.rank() - static_cast<int>(held->further_axes.size());
  if (rank < 0) refuse();
  const Layout inner{{layout.shape.begin() + rank, layout.shape.end()},
                     {layout.strides.begin() + rank, layout.strides.end()}};
  if (inner.shape != held->further_axes || !inner.is_dense(Order::row_major)) refuse();
  layout.shape.resize(rank);
  layout.strides.resize(rank);
  for (int axis = 0; axis < rank; ++axis) {
    if (layout.shape[axis] > 1 && layout.strides[axis] % inner.count() != 0) refuse();
    layout.strides[axis] /= inner.count();
  }
  return layout;
}

template <class Managed>
struct Export {
  Managed managed{};  // NOLINT(bugprone-invalid-enum-default-initialization): the device is set next.
  Storage storage;
  Layout layout;
};

uint64_t export_flags(const Tensor& tensor, bool padded = false) {
  return (tensor.storage.read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0) |
         (padded || info(tensor.dtype).encoding.bits < 8 ? DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED : 0);
}

template <class Managed>
Managed* export_as(const Tensor& tensor, DLDataType type, uint64_t flags) {
  check_tensor(tensor);

  auto record = std::make_unique<Export<Managed>>();
  record->storage = tensor.storage;
  record->layout = exported_layout(tensor, type, flags);
  // The receiver may use any stream, so earlier work must be done.
  backend_for(tensor.device()).wait_for(tensor.storage.stream.value_or(nullptr));
  // DLPack wants shape and strides that are not null, even for a scalar.
  record->layout.shape.reserve(1);
  record->layout.strides.reserve(1);
  // The offset goes into the pointer, because some receivers ignore byte_offset.
  void* data =
      tensor.layout.count() == 0 ? nullptr : tensor.storage.data() + tensor.layout.offset * element_size(tensor.dtype);
  const DLDevice device = tensor.device() == Device::cpu ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, cuda_status().index};
  record->managed.dl_tensor = {
      data, device, record->layout.rank(), type, record->layout.shape.data(), record->layout.strides.data(), 0};
  record->managed.manager_ctx = record.get();
  record->managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->manager_ctx); };
  return &record.release()->managed;
}

}  // namespace

DLDataType dlpack_type(DType dtype) {
  return {info(dtype).dlpack_code, static_cast<uint8_t>(info(dtype).encoding.bits), 1};
}

Tensor from_dlpack(DLManagedTensorVersioned* managed, PackedElements packed) {
  const std::shared_ptr<void> owner = take_ownership(managed);
  if (managed->version.major != DLPACK_MAJOR_VERSION)
    fail("DLPack version {}.{} is not supported", managed->version.major, managed->version.minor);
  return import_tensor(managed->dl_tensor, managed->flags, owner, packed);
}

Tensor from_dlpack(DLManagedTensor* managed, PackedElements packed) {
  const std::shared_ptr<void> owner = take_ownership(managed);
  return import_tensor(managed->dl_tensor, 0, owner, packed);
}

Tensor from_dlpack(const DLTensor& borrowed, PackedElements packed) {
  return import_tensor(borrowed, 0, nullptr, packed);
}

DLManagedTensorVersioned* to_dlpack(const Tensor& tensor) { return to_dlpack(tensor, dlpack_type(tensor.dtype)); }

DLManagedTensorVersioned* to_dlpack(const Tensor& tensor, DLDataType type, bool padded) {
  const uint64_t flags = export_flags(tensor, padded && type.bits < 8);
  auto* managed = export_as<DLManagedTensorVersioned>(tensor, type, flags);
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = flags;
  return managed;
}

DLManagedTensor* to_legacy_dlpack(const Tensor& tensor, std::optional<DLDataType> type) {
  if (export_flags(tensor) != 0) fail("only versioned DLPack can mark a tensor as read-only or its elements as padded");
  return export_as<DLManagedTensor>(tensor, type.value_or(dlpack_type(tensor.dtype)), 0);
}

}  // namespace tensorloupe
