#include "core/store/tensor_cache.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "core/base/error.h"
#include "core/base/progress.h"
#include "core/compute/backend.h"
#include "core/compute/memory.h"

namespace tensorloupe {
namespace {

constexpr int64_t kReadChunk = int64_t{8} << 20;
// Older steps of a history are replayed when needed, not kept.
constexpr int kMostComputed = 6;
constexpr int kMostSlots = 512;

}  // namespace

TensorCache::TensorCache(Device device) : TensorCache(device, backend_for(device).memory_bytes() / 4) {}

int64_t TensorCache::resident_bytes() {
  const std::scoped_lock lock(mutex_);
  int64_t total = 0;
  for (const auto& slot : slots_) total += slot->storage.value_or(Storage()).bytes;
  return total;
}

std::shared_ptr<TensorCache::Slot> TensorCache::touch(const LazyStorage::Pointer& lazy) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(slots_, [&](const auto& slot) { return slot->owner.lock() == lazy; });
  if (found != slots_.end()) {
    slots_.splice(slots_.begin(), slots_, found);
  } else {
    slots_.push_front(std::make_shared<Slot>(lazy, static_cast<bool>(lazy->source_)));
  }
  return slots_.front();
}

std::optional<Storage> TensorCache::resident(const LazyStorage::Pointer& lazy) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(slots_, [&](const auto& slot) { return slot->owner.lock() == lazy; });
  return found == slots_.end() ? std::nullopt : (*found)->storage;
}

void TensorCache::trim() { trim_to(budget_); }

void TensorCache::trim_to(int64_t budget) {
  const std::scoped_lock lock(mutex_);
  int64_t bytes = 0;
  int computed = 0;
  int count = 0;
  slots_.remove_if([&](const std::shared_ptr<Slot>& slot) {
    if (slot->owner.expired()) return true;
    const bool being_loaded = slot.use_count() > 1;
    if (!slot->storage) return !being_loaded;
    // Whatever is being looked at stays, even if it alone is over the budget.
    const bool fits =
        bytes + slot->storage->bytes <= budget || (budget > 0 && slot->storage->bytes > budget && count < 2);
    if (!being_loaded && (!fits || count >= kMostSlots || (!slot->from_file && computed >= kMostComputed))) return true;
    bytes += slot->storage->bytes;
    computed += slot->from_file ? 0 : 1;
    ++count;
    return false;
  });
}

Storage TensorCache::load(const LazyStorage::Pointer& lazy) {
  const std::shared_ptr<Slot> slot = touch(lazy);
  const std::scoped_lock loading(slot->loading);
  if (std::optional<Storage> storage = resident(lazy)) return *storage;
  trim();
  Storage storage = build_where_it_fits(*lazy);
  {
    const std::scoped_lock lock(mutex_);
    slot->storage = storage;
  }
  trim();
  return storage;
}

Tensor TensorCache::glance_at(const LazyTensor& tensor) {
  const std::optional<Storage> storage = resident(tensor.storage);
  return {storage ? *storage : build_where_it_fits(*tensor.storage), tensor.dtype, tensor.layout};
}

Storage TensorCache::build_where_it_fits(const LazyStorage& lazy) {
  try {
    return build(lazy, device_);
  } catch (const OutOfMemory&) {
    trim_to(0);
  }
  try {
    return build(lazy, device_);
  } catch (const OutOfMemory&) {
    if (device_ == Device::cpu) throw;
  }
  return build(lazy, Device::cpu);
}

Storage TensorCache::build(const LazyStorage& lazy, Device device) {
  if (lazy.source_) return read_source(lazy, device);
  if (lazy.compute_) {
    Storage input = lazy.parent_ ? load(lazy.parent_) : Storage{nullptr, 0, device};
    if (input.device != device) input = copy_storage(input, device);
    Storage output = backend_for(device).allocate(lazy.bytes_);
    lazy.compute_(input, output);
    return output;
  }
  // One copy of the latest version at hand, then every change since.
  std::vector<const LazyStorage*> changes{&lazy};
  while (changes.back()->parent_->change_ && !resident(changes.back()->parent_))
    changes.push_back(changes.back()->parent_.get());
  Storage storage = copy_storage(load(changes.back()->parent_), device);
  for (const LazyStorage* step : changes | std::views::reverse) step->change_(storage);
  return storage;
}

std::optional<Storage> TensorCache::kept(const LazyStorage& lazy) {
  const std::scoped_lock lock(lazy.kept_mutex_);
  return lazy.kept_;
}

Storage TensorCache::read_source(const LazyStorage& lazy, Device device) {
  if (const std::optional<Storage> host = kept(lazy))
    return device == Device::cpu ? *host : copy_storage(*host, device);
  const Backend& backend = backend_for(device);
  Storage storage = backend.allocate(lazy.bytes_);
  const Storage staging = cpu_backend().allocate(device == Device::cpu ? 0 : std::min(lazy.bytes_, kReadChunk));
  const ByteReader reader = lazy.source_();
  int64_t done = 0;
  do {  // At least once, so that an empty tensor's text is checked too.
    report_progress(done, lazy.bytes_);
    const int64_t length = std::min(lazy.bytes_ - done, kReadChunk);
    reader({device == Device::cpu ? storage.data() + done : staging.data(), static_cast<size_t>(length)});
    if (device != Device::cpu) backend.copy_bytes(storage.data() + done, staging.data(), length);
    done += length;
  } while (done < lazy.bytes_);
  return storage;
}

std::optional<ByteReader> TensorCache::read_directly(const LazyStorage::Pointer& lazy) {
  if (!lazy->source_ || kept(*lazy) || resident(lazy)) return std::nullopt;
  return lazy->source_();
}

LazyStorage::Pointer TensorCache::root_of(LazyStorage::Pointer lazy) {
  while (lazy->parent_) lazy = lazy->parent_;
  return lazy;
}

bool TensorCache::depends_on_file(const LazyStorage::Pointer& lazy) {
  const LazyStorage::Pointer root = root_of(lazy);
  return root->source_ && !kept(*root);
}

void TensorCache::keep_source(const LazyStorage::Pointer& lazy) {
  if (!depends_on_file(lazy)) return;
  const LazyStorage::Pointer root = root_of(lazy);
  const Storage loaded = load(root);
  Storage host = loaded.device == Device::cpu ? loaded : copy_storage(loaded, Device::cpu);
  const std::scoped_lock lock(root->kept_mutex_);
  root->kept_ = std::move(host);
}

}  // namespace tensorloupe
