#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <iosfwd>
#include <optional>

#include "tensorloupe/tensor.h"

// Sharing tensors with NumPy, PyTorch, TVM and the rest. docs/library.md says how each type arrives.
namespace tensorloupe {

// What to do with elements that are packed into less than a byte each, which a Tensor cannot address.
enum class PackedElements : uint8_t {
  share_bytes,  // A u8 tensor over the same memory.
  unpack,       // A copy with a byte for each element.
};

// These take ownership, even if they fail, and call the deleter when the last view is gone.
Tensor from_dlpack(DLManagedTensorVersioned* managed, PackedElements packed = PackedElements::share_bytes);
Tensor from_dlpack(DLManagedTensor* managed, PackedElements packed = PackedElements::share_bytes);
// The caller keeps the memory alive.
Tensor from_dlpack(const DLTensor& borrowed, PackedElements packed = PackedElements::share_bytes);

// The receiver calls the deleter.
DLManagedTensorVersioned* to_dlpack(const Tensor& tensor);
// Undoes what importing `type` did: {kDLFloat, 32, 4} turns the last axis into lanes. `padded` says, for an integer
// type of under 8 bits, that each byte holds one element.
DLManagedTensorVersioned* to_dlpack(const Tensor& tensor, DLDataType type, bool padded = false);
// For receivers from before DLPack 1.0. Fails for what needs a flag: read-only memory and padded elements.
DLManagedTensor* to_legacy_dlpack(const Tensor& tensor, std::optional<DLDataType> type = std::nullopt);

DLDataType dlpack_type(DType dtype);

// Little-endian, as in TVM's files: u8 code, u8 bits, u16 lanes; i32 type, i32 id. They throw if the stream fails.
void write_dlpack_type(std::ostream& stream, DLDataType type);
void write_dlpack_device(std::ostream& stream, DLDevice device);
DLDataType read_dlpack_type(std::istream& stream);
DLDevice read_dlpack_device(std::istream& stream);

}  // namespace tensorloupe
