#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "core/store/lazy_tensor.h"

namespace tensorloupe {

// Brings lazy tensors into a device's memory and keeps the latest there, within a budget. For use from any thread.
class TensorCache {
 public:
  explicit TensorCache(Device device);  // A budget of a quarter of the device's memory.
  TensorCache(Device device, int64_t budget_bytes) : device_(device), budget_(budget_bytes) {}

  Device device() const { return device_; }
  int64_t resident_bytes();

  // Do not write to the result. It is on the host if the GPU has no room, or cannot decode the type.
  Tensor load(const LazyTensor& tensor);

  // As load, but without pushing anything out of the cache.
  Tensor glance_at(const LazyTensor& tensor);

  // A reader straight from the file, unless the bytes are already in memory or must be computed.
  std::optional<ByteReader> read_directly(const LazyStorage::Pointer& lazy);

  // Copies the file's bytes beneath `lazy` to the host for good, so that edits survive a change to the file.
  void keep_source(const LazyStorage::Pointer& lazy);
  static bool depends_on_file(const LazyStorage::Pointer& lazy);
  // Likewise for a whole model, but to a temporary file.
  static void spill_sources(std::span<const LazyStorage::Pointer> storages);

  // Frees what no tensor refers to any more.
  void trim();

 private:
  struct Slot {
    std::weak_ptr<const LazyStorage> owner;
    bool from_file = false;
    std::mutex loading;
    std::optional<Storage> storage;  // Guarded by the cache's mutex.
  };

  Device device_for(DType dtype) const;
  Storage load(const LazyStorage::Pointer& lazy, Device device);
  Storage build_where_it_fits(const LazyStorage& lazy, Device device);
  Storage combine_on_host(const LazyStorage& lazy);
  Storage build(const LazyStorage& lazy, Device device);
  static Storage read_source(const LazyStorage& lazy, Device device);
  static std::vector<LazyStorage::Pointer> sources_in_files(std::vector<LazyStorage::Pointer> pending);
  static ByteSource spilled(const LazyStorage& lazy);
  static ByteReader open_source(const LazyStorage& lazy);
  static std::optional<Storage> kept(const LazyStorage& lazy);
  std::shared_ptr<Slot> touch(const LazyStorage::Pointer& lazy);
  std::optional<Storage> resident(const LazyStorage::Pointer& lazy);
  void trim_to(int64_t budget, bool keep_latest);

  Device device_;
  int64_t budget_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Slot>> slots_;  // Most recently used first.
};

}  // namespace tensorloupe
