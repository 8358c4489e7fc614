#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"

namespace tensorloupe {

enum class Device : uint8_t { cpu, cuda };

// A block of memory on one device. Copies share it.
struct Storage {
  std::shared_ptr<std::byte> memory;
  int64_t bytes = 0;
  Device device = Device::cpu;

  std::byte* data() const { return memory.get(); }
};

// Elements in memory. A handle, like a pointer: copies and views share the elements.
struct Tensor {
  Storage storage;
  DType dtype = DType::f32;
  Layout layout;

  Device device() const { return storage.device; }
  Tensor with_layout(Layout other) const { return {storage, dtype, std::move(other)}; }
};

}  // namespace tensorloupe
