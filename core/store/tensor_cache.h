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
  struct Limits {
    static Limits usual(Device device);  // A quarter of its memory, for both.

    int64_t kept;            // Bytes in all, of tensors that nothing is using.
    int64_t largest_loaded;  // A larger storage is streamed, if it can be.
  };
  struct Setup {
    Device device;
    Limits limits;
  };

  explicit TensorCache(Device device) : TensorCache(device, Limits::usual(device)) {}
  TensorCache(Device device, int64_t kept_bytes) : TensorCache(device, {kept_bytes, INT64_MAX}) {}
  TensorCache(Device device, Limits limits) : TensorCache([=] { return Setup{device, limits}; }) {}
  // Calls `choose` when a tensor is first wanted, so that nobody else waits for CUDA to start.
  explicit TensorCache(std::function<Setup()> choose) : choose_(std::move(choose)) {}

  Device device() const { return setup().device; }
  int64_t largest_loaded() const { return setup().limits.largest_loaded; }
  int64_t resident_bytes();
  // Before a tensor of this size is promised, since it is built only later.
  void check_room(int64_t bytes) const;

  enum class Use : uint8_t {
    repeatedly,  // Kept. Streamed only if it is too large, or the GPU has no room; see streaming.h.
    in_passing,  // Likewise, but it pushes nothing out of the cache.
    once,        // Streamed too if it is large and not in memory yet, since that is quicker than allocating for it.
    in_part,     // Streamed whatever its size, if it can be.
    whole        // Never streamed.
  };
  // Do not write to the result. It is on the host if the GPU has no room, or cannot decode the type.
  Tensor open(const LazyTensor& tensor, Use use = Use::repeatedly, std::optional<Device> device = {});
  bool streams_when_used_once(const LazyTensor& tensor);

  // A reader straight from the file, unless the bytes are already in memory or must be computed.
  std::optional<ByteReader> read_directly(const LazyStorage::Pointer& lazy);

  // Copies the file's bytes beneath `lazy` for good, so that edits survive a change to the file: to the host, or to a
  // temporary file if they are over the budget.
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

  // Of one recipe. If it has more, even those that are computed are streamed.
  static constexpr size_t kMostHeldInputs = 8;

  const Setup& setup() const;
  Device device_for(DType dtype) const;
  // Empty if it is in memory already, or cannot be streamed.
  std::optional<Tensor> streamed(const LazyTensor& tensor);
  static ReadAt seekable(const LazyStorage& lazy);
  Storage load(const LazyStorage::Pointer& lazy, Device device, bool may_use_host = true);
  Storage build_where_it_fits(const LazyStorage& lazy, Device device, bool may_use_host);
  Storage build_on_host(const LazyStorage& lazy);
  Storage build(const LazyStorage& lazy, Device device);
  Storage build_changed(const LazyStorage& lazy, Device device);
  Storage input_on(const LazyStorage::Pointer& lazy, Device device, size_t peers);
  static Storage read_source(const LazyStorage& lazy, Device device);
  static ByteReader open_source(const LazyStorage& lazy);
  static std::optional<Storage> kept(const LazyStorage& lazy);
  std::shared_ptr<Slot> touch(const LazyStorage::Pointer& lazy);
  std::optional<Storage> resident(const LazyStorage::Pointer& lazy);
  void trim_to(int64_t budget, bool keep_latest);

  // In streams.cpp.
  int64_t slab_bytes(Device device) const;

  std::optional<Storage> stream_of(const LazyStorage::Pointer& lazy, Device device);
  Storage any_stream(const LazyStorage::Pointer& lazy, Device device, const LazyStorage& user);
  Storage recipe_stream(const LazyStorage::Pointer& lazy, Device device);
  Storage changes_stream(const LazyStorage::Pointer& lazy, Device device);
  static bool is_spilled(const LazyStorage& lazy);
  static void spill(std::span<const LazyStorage::Pointer> storages, int64_t chunk_bytes,
                    const std::function<ByteReader(const LazyStorage&)>& open);
  static std::vector<LazyStorage::Pointer> sources_in_files(std::vector<LazyStorage::Pointer> pending);

  std::function<Setup()> choose_;
  mutable std::once_flag chosen_;
  mutable Setup setup_{};
  std::mutex spilling_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Slot>> slots_;  // Most recently used first.
};

}  // namespace tensorloupe
