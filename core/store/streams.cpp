// The part of TensorCache that keeps bytes out of memory: streaming a storage, and spilling one to a temporary file.

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "core/base/progress.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {
namespace {

constexpr int64_t kSpillChunk = int64_t{8} << 20;
constexpr int64_t kWidestBand = int64_t{256} << 20;
constexpr int64_t kCostlySlab = int64_t{16} << 20;  // A product reads all of one operand for each.

ReadAt reader_of(Storage storage) {
  return [storage = std::move(storage)](int64_t offset, std::span<std::byte> out) {
    backend_for(storage.device).copy_bytes(out.data(), storage.data() + offset, std::ssize(out));
  };
}

}  // namespace

int64_t TensorCache::slab_bytes(Device device) const {
  return std::min(device == Device::cpu ? kCpuSlab : kGpuSlab, setup().limits.largest_loaded / 2);
}

std::optional<Tensor> TensorCache::streamed(const LazyTensor& tensor) {
  const std::optional<Storage> stream =
      resident(tensor.storage) ? std::nullopt : stream_of(tensor.storage, device_for(tensor.dtype));
  return stream ? std::optional(Tensor{*stream, tensor.dtype, tensor.layout}) : std::nullopt;
}

// Empty if it is to be had only as a whole.
std::optional<Storage> TensorCache::stream_of(const LazyStorage::Pointer& lazy, Device device) {
  lazy->check_whole();
  const auto from_file = [&] {
    const ReadAt read = seekable(*lazy);
    return read ? std::optional(streamed_storage(lazy->bytes_, device, slab_bytes(device), read)) : std::nullopt;
  };
  if (std::optional<Storage> stream = from_file()) return stream;
  if (kept(*lazy) || (!lazy->source_ && lazy->recipe_.grain == 0)) return std::nullopt;
  const bool is_costly = lazy->recipe_.is_costly;
  if (!lazy->source_ && (!lazy->recipe_.reads_across_memory || (is_costly && device != Device::cpu)))
    return recipe_stream(lazy, device);
  // Such as packed codes, which are far smaller than their values.
  int64_t input_bytes = 0;
  for (const LazyStorage::Pointer& input : lazy->inputs_) input_bytes += input->bytes_;
  const bool is_far_larger = 4 * input_bytes <= lazy->bytes_;
  // A vocabulary's cosines would fill the disk, for the sake of the few rows that are wanted.
  const bool is_worth_memory = is_costly && is_far_larger && input_bytes <= physical_memory_bytes() / 4;
  if (!lazy->inputs_.empty() && device == Device::cpu &&
      (is_worth_memory || input_bytes / (is_far_larger ? 2 : 1) <= setup().limits.largest_loaded)) {
    std::vector<Storage> inputs;
    inputs.reserve(lazy->inputs_.size());
    for (const LazyStorage::Pointer& input : lazy->inputs_) inputs.push_back(on_device(load(input, device), device));
    const int64_t slab = is_costly ? std::min(kCostlySlab, setup().limits.largest_loaded / 2) : slab_bytes(device);
    return computed_storage(lazy->bytes_, device, slab, lazy->recipe_, std::move(inputs));
  }

  // What can only be read from its start, or is slow to read in small parts, is written out once. Each takes a
  // descriptor, so small ones are not.
  if (lazy->bytes_ <= kSpillChunk) return std::nullopt;
  const ReadAt made = lazy->source_ ? nullptr : recipe_stream(lazy, Device::cpu).streamed_from->read;
  const std::scoped_lock lock(spilling_);
  if (is_spilled(*lazy)) return from_file();
  try {
    spill(std::array{lazy}, made ? std::clamp(setup().limits.largest_loaded, kSpillChunk, kWidestBand) : kSpillChunk,
          [&](const LazyStorage& storage) { return made ? SeekableSource{made}() : open_source(storage); });
  } catch (const Error&) {
    return std::nullopt;  // The disk may be full, and memory not. A fault in the source shows again when it is loaded.
  }
  return from_file();
}

Storage TensorCache::any_stream(const LazyStorage::Pointer& lazy, Device device, const LazyStorage& user) {
  const auto from_memory = [&](const Storage& storage) {
    const bool is_there = device != Device::cpu && storage.device == device;
    return streamed_storage(
        storage.bytes, device, slab_bytes(device), reader_of(storage),
        is_there ? [storage](Reach bytes) { return copy_storage(part_of(storage, bytes), storage.device); }
                 : MakeOnGpu());
  };
  for (const std::optional<Storage>& at_hand : {kept(*lazy), resident(lazy)}) {
    if (at_hand) return from_memory(*at_hand);
  }
  const bool is_worth_streaming = lazy->bytes_ > setup().limits.largest_loaded ||
                                  user.inputs_.size() > kMostHeldInputs || (seekable(*lazy) && !user.recipe_.is_costly);
  if (std::optional<Storage> stream = is_worth_streaming ? stream_of(lazy, device) : std::nullopt) return *stream;
  return from_memory(load(lazy, this->device()));
}

// In one loop, since a checkpoint may have thousands of tensors in one storage, each with its edit.
Storage TensorCache::changes_stream(const LazyStorage::Pointer& lazy, Device device) {
  std::call_once(lazy->changes_listed_, [&] {
    for (const LazyStorage* step = lazy.get(); step->before_ && step->recipe_.grain > 0; step = step->before_.get()) {
      lazy->changes_.emplace_back(step->recipe_.changed, step);
      lazy->common_grain_ = std::lcm(lazy->common_grain_, step->recipe_.grain);
    }
  });
  const auto make = [lazy](std::span<const Storage>, const Stretch& output) {
    for (const auto& [reach, step] : lazy->changes_ | std::views::reverse) {
      if (reach.meets({output.first, output.first + output.bytes.bytes})) step->recipe_.make({}, output);
    }
  };
  return computed_storage(lazy->bytes_, device, slab_bytes(device), {make, lazy->common_grain_}, {},
                          any_stream(lazy->changes_.back().second->before_, device, *lazy));
}

Storage TensorCache::recipe_stream(const LazyStorage::Pointer& lazy, Device device) {
  if (lazy->before_) return changes_stream(lazy, device);
  std::vector<Storage> inputs;
  inputs.reserve(lazy->inputs_.size());
  for (const LazyStorage::Pointer& input : lazy->inputs_) inputs.push_back(any_stream(input, device, *lazy));
  return computed_storage(lazy->bytes_, device, slab_bytes(device), lazy->recipe_, std::move(inputs));
}

bool TensorCache::is_spilled(const LazyStorage& lazy) {
  const std::scoped_lock lock(lazy.kept_mutex_);
  return static_cast<bool>(lazy.spilled_);
}

void TensorCache::spill(std::span<const LazyStorage::Pointer> storages, int64_t chunk_bytes,
                        const std::function<ByteReader(const LazyStorage&)>& open) {
  int64_t total = 0;
  for (const LazyStorage::Pointer& storage : storages) total += storage->bytes_;
  TemporaryFile copy;
  std::error_code ignored;
  in_context("a temporary copy (see TMPDIR)",
             [&] { check_disk_room(std::filesystem::temp_directory_path(ignored), static_cast<double>(total)); });
  std::vector<std::byte> chunk;
  int64_t written = 0;
  for (const LazyStorage::Pointer& storage : storages) {
    const ByteReader reader = open(*storage);
    for (int64_t left = storage->bytes_; left > 0; left -= std::ssize(chunk), written += std::ssize(chunk)) {
      report_progress(written, total);
      chunk.resize(std::min(left, chunk_bytes));
      const ProgressScope scope(written, std::ssize(chunk), total);
      reader(chunk);
      copy.append(chunk);
    }
  }
  const auto file = std::make_shared<const InputFile>("a temporary copy", copy);
  int64_t start = 0;
  for (const LazyStorage::Pointer& storage : storages) {
    const std::scoped_lock lock(storage->kept_mutex_);
    storage->spilled_ = [file, start](int64_t offset, std::span<std::byte> out) { file->read(start + offset, out); };
    start += storage->bytes_;
  }
}

std::vector<LazyStorage::Pointer> TensorCache::sources_in_files(std::vector<LazyStorage::Pointer> pending) {
  std::vector<LazyStorage::Pointer> sources;
  std::set<const LazyStorage*> seen;
  while (!pending.empty()) {
    const LazyStorage::Pointer next = std::move(pending.back());
    pending.pop_back();
    if (!next || !seen.insert(next.get()).second) continue;
    if (next->source_ && !kept(*next) && !is_spilled(*next)) sources.push_back(next);
    pending.push_back(next->before_);
    pending.insert(pending.end(), next->inputs_.begin(), next->inputs_.end());
  }
  return sources;
}

bool TensorCache::depends_on_file(const LazyStorage::Pointer& lazy) { return !sources_in_files({lazy}).empty(); }

void TensorCache::keep_source(const LazyStorage::Pointer& lazy) {
  for (const LazyStorage::Pointer& source : sources_in_files({lazy})) {
    if (source->bytes_ > std::min(setup().limits.largest_loaded, Limits::usual(Device::cpu).largest_loaded)) {
      spill_sources(std::array{source});
      continue;
    }
    Storage host = on_device(load(source, device()), Device::cpu);
    const std::scoped_lock lock(source->kept_mutex_);
    source->kept_ = std::move(host);
  }
}

void TensorCache::spill_sources(std::span<const LazyStorage::Pointer> storages) {
  std::vector<LazyStorage::Pointer> sources = sources_in_files({storages.begin(), storages.end()});
  std::ranges::stable_sort(sources, {}, &LazyStorage::file_offset);
  if (!sources.empty()) spill(sources, kSpillChunk, open_source);
}

}  // namespace tensorloupe
