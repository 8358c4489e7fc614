#include "core/store/tensor_cache.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <vector>

#include "core/base/progress.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/compute/memory.h"
#include "core/compute/quantized.h"
#include "core/compute/streaming.h"
#include "core/tensor/block_types.h"
#include "tensorloupe/error.h"

namespace tensorloupe {
namespace {

constexpr int64_t kReadChunk = int64_t{8} << 20;
constexpr int64_t kWorthThreads = int64_t{256} << 10;
constexpr int64_t kWorthStreaming = int64_t{8} << 20;

// Older steps of a history are replayed when needed, not kept.
constexpr int kMostComputed = 6;
constexpr int kMostSlots = 512;

}  // namespace

TensorCache::Limits TensorCache::Limits::usual(Device device) {
  const int64_t quarter = backend_for(device).memory_bytes() / 4;
  return {quarter, quarter};
}

const TensorCache::Setup& TensorCache::setup() const {
  std::call_once(chosen_, [&] {
    setup_ = choose_();
    // Lets a live edit allocate a whole tensor per frame, and a stream its slabs, at no cost.
    backend_for(setup_.device)
        .keep_freed_memory(std::max(setup_.limits.kept, std::min(setup_.limits.largest_loaded, 32 * kGpuSlab)));
  });
  return setup_;
}

void TensorCache::check_room(int64_t bytes) const {
  const int64_t room = std::max(cpu_backend().memory_bytes(), backend_for(device()).memory_bytes());
  if (bytes > room) fail("That takes {}; there is room for {}.", short_bytes(bytes), short_bytes(room));
}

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

void TensorCache::trim() {
  {
    const std::scoped_lock lock(mutex_);
    if (slots_.empty()) return;
  }
  trim_to(setup().limits.kept, true);
}

void TensorCache::trim_to(int64_t budget, bool keep_latest) {
  const std::scoped_lock lock(mutex_);
  int64_t bytes = 0;
  int computed = 0;
  int count = 0;
  slots_.remove_if([&](const std::shared_ptr<Slot>& slot) {
    if (slot->owner.expired()) return true;
    const bool being_loaded = slot.use_count() > 1;
    if (!slot->storage) return !being_loaded;
    // Whatever is being looked at stays, even if it alone is over the budget. With no budget at all, the latest still
    // does, since the next tensor may lie in the same storage.
    const bool fits = (keep_latest && slot == slots_.front()) || bytes + slot->storage->bytes <= budget ||
                      (budget > 0 && slot->storage->bytes > budget && count < 2);
    if (!being_loaded && (!fits || count >= kMostSlots || (!slot->from_file && computed >= kMostComputed))) return true;
    bytes += slot->storage->bytes;
    computed += slot->from_file ? 0 : 1;
    ++count;
    return false;
  });
}

Device TensorCache::device_for(DType dtype) const { return needs_lookup_grid(dtype) ? Device::cpu : device(); }

ReadAt TensorCache::seekable(const LazyStorage& lazy) {
  const std::scoped_lock lock(lazy.kept_mutex_);
  if (lazy.kept_) return nullptr;
  return lazy.spilled_ ? lazy.spilled_ : lazy.seekable_;
}

bool TensorCache::streams_when_used_once(const LazyTensor& tensor) {
  return tensor.storage->bytes_ > (device() == Device::cpu ? kWorthStreaming : kGpuSlab) && seekable(*tensor.storage) &&
         !resident(tensor.storage);
}

Tensor TensorCache::open(const LazyTensor& tensor, Use use, std::optional<Device> device) {
  const bool may_stream = use != Use::whole;
  if (may_stream && (use == Use::in_part || tensor.storage->bytes_ > setup().limits.largest_loaded ||
                     (use == Use::once && streams_when_used_once(tensor)))) {
    if (std::optional<Tensor> result = streamed(tensor)) return *result;
  }
  const Device where = device.value_or(device_for(tensor.dtype));
  const bool may_use_host = !may_stream || !seekable(*tensor.storage);
  try {
    std::optional<Storage> storage =
        use == Use::in_passing ? resident(tensor.storage) : load(tensor.storage, where, may_use_host);
    if (!storage) storage = build_where_it_fits(*tensor.storage, where, may_use_host);
    return where_decodable({*storage, tensor.dtype, tensor.layout});
  } catch (const OutOfMemory&) {
    if (std::optional<Tensor> result = may_stream ? streamed(tensor) : std::nullopt) return *result;
    throw;
  }
}

Storage TensorCache::load(const LazyStorage::Pointer& lazy, Device device, bool may_use_host) {
  const std::shared_ptr<Slot> slot = touch(lazy);
  const std::scoped_lock loading(slot->loading);
  if (std::optional<Storage> storage = resident(lazy)) return *storage;
  trim();
  Storage storage = build_where_it_fits(*lazy, device, may_use_host);
  {
    const std::scoped_lock lock(mutex_);
    slot->storage = storage;
  }
  touch(lazy);  // Its inputs were touched since.
  trim();
  return storage;
}

Storage TensorCache::build_where_it_fits(const LazyStorage& lazy, Device device, bool may_use_host) {
  try {
    return build(lazy, device);
  } catch (const OutOfMemory&) {
    trim_to(0, false);
  }
  try {
    return build(lazy, device);
  } catch (const OutOfMemory&) {
    if (device == Device::cpu || !may_use_host) throw;
  }
  return build(lazy, Device::cpu);
}

Storage TensorCache::build_on_host(const LazyStorage& lazy) {
  const int64_t steps = std::ssize(lazy.inputs_) + 1;
  std::vector<Storage> inputs;
  for (const LazyStorage::Pointer& input : lazy.inputs_) {
    const ProgressScope scope(std::ssize(inputs), 1, steps);
    const std::optional<Storage> at_hand = resident(input);
    inputs.push_back(on_device(at_hand ? *at_hand : build(*input, Device::cpu), Device::cpu));
  }
  const ProgressScope scope(steps - 1, 1, steps);
  Storage output = cpu_backend().allocate(lazy.bytes_);
  lazy.recipe_.make(inputs, {output});
  return output;
}

Storage TensorCache::build(const LazyStorage& lazy, Device device) {
  lazy.check_whole();
  if (lazy.source_) return read_source(lazy, device);
  if (lazy.recipe_.needs_host) return on_device(build_on_host(lazy), device);
  if (lazy.before_) return build_changed(lazy, device);
  std::vector<Storage> inputs;
  inputs.reserve(lazy.inputs_.size());
  for (const LazyStorage::Pointer& input : lazy.inputs_) inputs.push_back(input_on(input, device, lazy.inputs_.size()));
  Storage output = backend_for(device).allocate(lazy.bytes_);
  lazy.recipe_.make(inputs, {output});
  return output;
}

// Many inputs are not all held at once.
Storage TensorCache::input_on(const LazyStorage::Pointer& lazy, Device device, size_t peers) {
  const bool streams =
      lazy->bytes_ > setup().limits.largest_loaded || peers > kMostHeldInputs || (peers > 2 && seekable(*lazy));
  const std::optional<Storage> stream = streams && !resident(lazy) ? stream_of(lazy, device) : std::nullopt;
  return stream ? *stream : on_device(load(lazy, device), device);
}

// One copy of the latest version at hand, then every change since.
Storage TensorCache::build_changed(const LazyStorage& lazy, Device device) {
  std::vector<const LazyStorage*> changes{&lazy};
  const auto earlier = [&]() -> const LazyStorage::Pointer& { return changes.back()->before_; };
  while (earlier()->before_ && !resident(earlier())) changes.push_back(earlier().get());
  Storage storage = copy_storage(load(earlier(), device), device);
  for (const LazyStorage* step : changes | std::views::reverse) step->recipe_.make({}, {storage});
  return storage;
}

std::optional<Storage> TensorCache::kept(const LazyStorage& lazy) {
  const std::scoped_lock lock(lazy.kept_mutex_);
  return lazy.kept_;
}

ByteReader TensorCache::open_source(const LazyStorage& lazy) {
  const ReadAt read = seekable(lazy);
  return read ? SeekableSource{read}() : lazy.source_();
}

Storage TensorCache::read_source(const LazyStorage& lazy, Device device) {
  if (const std::optional<Storage> host = kept(lazy)) return on_device(*host, device);
  const Backend& backend = backend_for(device);
  Storage storage = backend.allocate(lazy.bytes_);
  if (const ReadAt read = lazy.bytes_ > kWorthThreads ? seekable(lazy) : nullptr) {
    backend.read_into(storage, read);
    return storage;
  }
  const Storage staging = cpu_backend().allocate(device == Device::cpu ? 0 : std::min(lazy.bytes_, kReadChunk));
  const ByteReader reader = open_source(lazy);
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
  return open_source(*lazy);
}

}  // namespace tensorloupe
