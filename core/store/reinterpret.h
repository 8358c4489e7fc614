#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/store/lazy_tensor.h"

// Reading the same bytes as another type, shape or layout.
namespace tensorloupe {

// What the user says of some bytes. Whatever is left out stays as near as it can to what it was.
struct Reading {
  bool operator==(const Reading&) const = default;

  std::optional<DType> dtype;
  std::optional<Shape> shape;  // One size may be -1: as many as there are bytes for.
  std::optional<Order> order;
  std::optional<std::vector<int64_t>> strides;  // In elements.
  std::optional<int64_t> pitch;                 // In bytes.
  std::optional<int64_t> offset;                // In bytes, from the start of the storage.
};

// A Reading as typed. An empty field is left out.
struct ReadingText {
  static ReadingText of(const Reading& reading);
  Reading parse() const;

  std::string dtype, shape, order, strides, pitch, offset;
};

// Where a reading puts the elements. In bits, so that it covers packed types and any pitch.
struct Placement {
  // `reading` of the tensor with this type and layout, in a storage that would take `storage_bytes` in a file.
  static Placement of(const Reading& reading, DType old_dtype, const Layout& old_layout, int64_t storage_bytes);
  Reach bytes() const;

  DType dtype;
  Layout bits;
};

// Shares the storage, unless elements are packed or not aligned to their size.
LazyTensor placed_in(const LazyStorage::Pointer& storage, const Placement& placement);

struct Reinterpreted {
  LazyTensor tensor;
  int64_t bytes_left_out;  // Of those that the old elements took.
  bool keeps_every_byte = false;
};

Reinterpreted reinterpreted(const LazyTensor& tensor, const Reading& reading);

}  // namespace tensorloupe
