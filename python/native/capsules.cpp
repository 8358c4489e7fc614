// DLPack capsules for ctypes. A deleter written in Python could be called after the interpreter has gone.

#include <dlpack/dlpack.h>

#include <memory>
#include <new>
#include <type_traits>
#include <vector>

#include "core/base/system.h"

namespace tensorloupe {
namespace {

// The interpreter's own functions, which it hands over so that this links to no version of it.
struct CapsuleFunctions {
  void* (*make)(void* pointer, const char* name, void (*destructor)(void*));
  int (*is_valid)(void* capsule, const char* name);
  void* (*pointer_of)(void* capsule, const char* name);
};

CapsuleFunctions python;

template <class Managed>
constexpr const char* kName = std::is_same_v<Managed, DLManagedTensor> ? "dltensor" : "dltensor_versioned";

template <class Managed>
struct Export {
  Managed managed{};  // NOLINT(bugprone-invalid-enum-default-initialization): the device is set next.
  std::vector<int64_t> shape_and_strides;
  std::unique_ptr<std::byte, decltype(&free_host_memory)> memory{nullptr, free_host_memory};
};

// A consumer renames the capsule as it takes the tensor.
template <class Managed>
void drop_if_unused(void* capsule) {
  if (python.is_valid(capsule, kName<Managed>) == 0) return;
  auto* managed = static_cast<Managed*>(python.pointer_of(capsule, kName<Managed>));
  managed->deleter(managed);
}

template <class Managed>
void* make_capsule(DLDataType type, int rank, const int64_t* shape, std::byte* memory) {
  auto record = std::make_unique<Export<Managed>>();
  record->memory.reset(memory);
  std::vector<int64_t>& numbers = record->shape_and_strides;
  numbers.assign(shape, shape + rank);
  numbers.resize(2 * rank + 1, 1);
  for (int axis = rank - 1; axis > 0; --axis) numbers[rank + axis - 1] = numbers[rank + axis] * shape[axis];
  record->managed.dl_tensor = {memory, {kDLCPU, 0}, rank, type, numbers.data(), numbers.data() + rank, 0};
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>)
    record->managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  record->managed.manager_ctx = record.get();
  record->managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->manager_ctx); };
  return python.make(&record.release()->managed, kName<Managed>, drop_if_unused<Managed>);
}

}  // namespace

// Null if the memory is not to be had. It must be passed to tensorloupe_capsule next.
extern "C" std::byte* tensorloupe_allocate(int64_t bytes) { return allocate_host_memory(bytes > 0 ? bytes : 1); }

extern "C" void* tensorloupe_capsule(const CapsuleFunctions* functions, std::byte* memory, int code, int bits, int rank,
                                     const int64_t* shape, int is_versioned) {
  python = *functions;
  const DLDataType type{static_cast<uint8_t>(code), static_cast<uint8_t>(bits), 1};
  return (is_versioned != 0 ? make_capsule<DLManagedTensorVersioned> : make_capsule<DLManagedTensor>)(type, rank, shape,
                                                                                                      memory);
}

}  // namespace tensorloupe
