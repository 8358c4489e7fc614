#include "core/link/parcel.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <set>

#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/compute/walk.h"
#include "core/tensor/layout.h"

namespace tensorloupe::link {
namespace {

// A tensor travels with its gaps, so that the window shows its true strides, unless it is mostly gaps.
bool is_gathered(const Original& original) {
  return !original.gpu && reach_of(original.layout).length() > 4 * original.layout.count();
}

Layout travelling_layout(const Original& original) {
  Layout layout = is_gathered(original) ? dense_like(original.layout) : original.layout;
  layout.offset -= reach_of(layout).first;
  return layout;
}

void gather(const Original& original, std::byte* to) {
  const int size = element_size(original.dtype);
  const Walk walk = Walk::in_index_order(original.layout.permuted(original.layout.axes_in_memory_order()));
  const int64_t run = walk.strides[0] == 1 ? walk.sizes[0] : 1;
  for (int64_t i = 0; i < walk.count; i += run)
    std::memcpy(to + i * size, original.data + walk.offset_at(i) * size, run * size);
}

// Each takes one of the program's descriptors, of which it may have only 1,024. Further buffers are copied when sent.
constexpr int kMostSharedBuffers = 64;
std::atomic<int> shared_buffers = 0;

}  // namespace

Parcel::HostBuffer::HostBuffer(int64_t bytes, bool is_shared)
    : file(is_shared ? new_memory_file() : nullptr), capacity(std::max<int64_t>(bytes, 1)) {
  // The system would grant more than it has, and then kill the program.
  const std::shared_ptr<std::byte> mapped =
      capacity <= physical_memory_bytes() / 3 ? map_memory(file.get(), capacity) : nullptr;
  if (!mapped) throw OutOfMemory(fmt("not enough memory for a copy of {}", short_bytes(bytes)));
  shared_buffers += static_cast<int>(is_shared);
  memory.reset(mapped.get(), [mapped, is_shared](std::byte*) { shared_buffers -= static_cast<int>(is_shared); });
}

SharedDescriptor Parcel::HostBuffer::share(int64_t bytes) const {
  if (file) return file;
  const HostBuffer copy(bytes, true);
  std::memcpy(copy.memory.get(), memory.get(), bytes);
  return copy.file;
}

std::byte* Parcel::Compartment::on_host() {
  if (!host || host->capacity < bytes) host.emplace(bytes, shared_buffers < kMostSharedBuffers);
  return host->memory.get();
}

void Parcel::Compartment::reserve(std::optional<int> gpu) {
  if (gpu && (!device || device->capacity() < bytes)) {
    if (device) outgrown.push_back(std::move(device));
    device = GpuBuffer::make(*gpu, bytes);
  }
  if (!device) on_host();
}

Clock::duration Parcel::pack(std::span<const Original> originals) {
  constexpr int64_t kAlignment = 256;
  for (auto& [gpu, compartment] : compartments_) compartment.bytes = 0;
  placed_.clear();
  std::set<std::string_view> names;
  for (const Original& original : originals) {
    if (!names.insert(original.name).second) fail("two tensors are named {}", in_quotes(original.name));
    int64_t& used = compartments_[original.gpu].bytes;
    in_context("tensor " + in_quotes(original.name), [&] {
      placed_.push_back({original.name, original.dtype, travelling_layout(original), 0, used});
      used += divide_up(checked_reach(original.dtype, placed_.back().layout), kAlignment) * kAlignment;
    });
  }

  const Clock::time_point start = Clock::now();
  for (auto& [gpu, compartment] : compartments_) compartment.reserve(gpu);
  const Clock::duration allocating = Clock::now() - start;
  int64_t total = 0;
  for (const auto& [gpu, compartment] : compartments_) total += compartment.bytes;
  most_bytes_ = std::max(most_bytes_, total);
  if (4 * total >= most_bytes_) last_well_used_ = start;

  for (size_t i = 0; i < originals.size(); ++i) {
    const Original& original = originals[i];
    const auto place = compartments_.find(original.gpu);
    Compartment& compartment = place->second;
    placed_[i].segment = std::distance(compartments_.begin(), place);
    const int64_t offset = placed_[i].offset;
    const Reach bytes = reach_of(original.layout).times(element_size(original.dtype));
    if (bytes.length() == 0) continue;
    const std::byte* first = original.data + bytes.first;
    if (compartment.device) {
      compartment.device->queue_copy(offset, first, bytes.length(), original.stream);
      if (!original.is_own_stream) compartment.device->wait_for_copies();
    } else if (original.gpu) {
      download_in_order(*original.gpu, compartment.on_host() + offset, first, bytes.length(), original.stream);
    } else if (is_gathered(original)) {
      gather(original, compartment.on_host() + offset);
    } else {
      std::memcpy(compartment.on_host() + offset, first, bytes.length());
    }
  }
  return allocating;
}

bool Parcel::is_mostly_unused() const {
  return most_bytes_ > (int64_t{64} << 20) && Clock::now() > last_well_used_ + std::chrono::seconds(60);
}

bool Parcel::uses_gpu() const {
  return std::ranges::any_of(compartments_,
                             [](const auto& entry) { return entry.second.device || !entry.second.outgrown.empty(); });
}

void Parcel::describe(Update& update, const std::string& window_gpu) {
  update.step = step;
  update.absent = absent;
  update.tensors = placed_;
  for (auto& [gpu, compartment] : compartments_) {
    compartment.outgrown.clear();
    Segment& segment = update.segments.emplace_back(compartment.bytes);
    if (compartment.device) {
      compartment.device->wait_for_copies();
      if (gpu_uuid(*gpu) == window_gpu) segment.gpu_handle = compartment.device->handle();
      if (!segment.gpu_handle.empty()) continue;
      compartment.device->download(compartment.on_host(), compartment.bytes);
    }
    segment.file = compartment.host->share(compartment.bytes);
  }
}

}  // namespace tensorloupe::link
