#include "core/link/sender.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "core/base/local_socket.h"
#include "core/tensor/dtype.h"
#include "core/tensor/element.h"
#include "core/tensor/layout.h"

namespace tensorloupe::link {
namespace {

using namespace std::chrono_literals;

// Each unit of time that a watch spends copying must be followed by this many of the program's own.
constexpr int kTimeRatio = 200;
constexpr auto kCredit = 2s;
constexpr auto kBetweenUpdates = 100ms;
// The window's turn on the GPU holds the program up too, for milliseconds that cannot be timed from here.
constexpr auto kBetweenGpuUpdates = 500ms;

std::atomic<Sender*> current_sender = nullptr;
std::atomic<int> owning_process = 0;

void finish_at_exit() {
  if (owning_process == this_process()) current_sender.load()->finish();
}

// Copies on the GPU are only queued, so their time is reckoned, for a slow one.
Clock::duration time_on_gpu(std::span<const Original> tensors) {
  constexpr int64_t kBytesPerMicrosecond = 150'000;
  int64_t bytes = 0;
  for (const Original& tensor : tensors)
    bytes += tensor.gpu ? reach_of(tensor.layout).length() * element_size(tensor.dtype) : 0;
  return std::chrono::microseconds(bytes / kBytesPerMicrosecond);
}

void add_sample(Outbox::Source& source, const Original& tensor) {
  constexpr size_t kMostSamples = 8192;
  if (tensor.gpu || tensor.layout.rank() > 0 || is_complex(tensor.dtype)) return;
  // While no window takes them.
  if (source.samples.size() == kMostSamples)
    source.samples.erase(source.samples.begin(), source.samples.begin() + kMostSamples / 2);
  const std::byte* value = tensor.data + tensor.layout.offset * element_size(tensor.dtype);
  source.samples.push_back({tensor.name, source.step, Element::load(tensor.dtype, value).value()});
}

}  // namespace

Sender::Sender() {
  outbox_.program_name = program_invocation_short_name;
  configure("", environment_variable("TENSORLOUPE_PROGRAM"));
  courier_.emplace(outbox_, window_socket_path());
}

Sender& Sender::instance() {
  if (owning_process == this_process()) return *current_sender;
  static std::mutex making;
  const std::scoped_lock lock(making);
  if (owning_process != this_process()) {
    // Never deleted: a parent's has no thread here to stop, and ours may be called while statics are destroyed.
    current_sender = new Sender();
    owning_process = this_process();
    std::atexit(finish_at_exit);
  }
  return *current_sender;
}

void Sender::configure(std::string_view program_name, std::string_view window_program) {
  const std::scoped_lock lock(outbox_.mutex);
  if (!program_name.empty()) outbox_.program_name = program_name;
  if (!window_program.empty()) outbox_.window_program = window_program;
}

std::string Sender::page_address() {
  const std::scoped_lock lock(outbox_.mutex);
  return outbox_.page_address;
}

bool Sender::has_window() {
  const std::scoped_lock lock(outbox_.mutex);
  return outbox_.has_window;
}

void Sender::offer(const std::string& title, std::span<const Original> tensors, std::vector<std::string> absent) {
  for (const Original& tensor : tensors) {
    if (!tensor.gpu) continue;
    if (is_being_captured(*tensor.gpu, tensor.stream)) return;
    // Handlers run in reverse, so this one comes before the one with which CUDA has by now arranged to shut down.
    [[maybe_unused]] static const int again = std::atexit(finish_at_exit);
  }
  std::unique_lock lock(outbox_.mutex);
  Outbox::Source& source = outbox_.sources[title];
  std::unique_ptr<Parcel> parcel = std::move(source.spare ? source.spare : source.ready);
  const int64_t step = source.step;
  lock.unlock();

  if (!parcel) parcel = std::make_unique<Parcel>();
  const Clock::duration allocating = parcel->pack(tensors);
  parcel->step = step;
  parcel->absent = std::move(absent);

  lock.lock();
  std::swap(source.ready, parcel);
  if (!source.spare) source.spare = std::move(parcel);
  source.wanted.clear();
  source.last_offer = Clock::now();
  const bool is_on_gpu = std::ranges::any_of(tensors, [](const Original& tensor) { return tensor.gpu.has_value(); });
  source.next_offer = source.last_offer + (is_on_gpu ? kBetweenGpuUpdates : kBetweenUpdates);
  if (const Clock::time_point since = std::exchange(source.copying_since, {}); since != Clock::time_point()) {
    const Clock::duration cost = source.last_offer - since - allocating + time_on_gpu(tensors);
    source.paid_until = std::max(source.paid_until, since - kCredit) + kTimeRatio * cost;
  }
  lock.unlock();
  outbox_.doorbell.ring();
}

void Sender::show(const std::string& title, std::span<const Original> tensors, std::optional<int64_t> step,
                  Caption caption) {
  {
    const std::scoped_lock lock(outbox_.mutex);
    Outbox::Source& source = outbox_.sources[title];
    source.state = SourceState::shown;
    source.is_listing_due = source.is_end_due = false;
    source.step = step.value_or(source.step + 1);
    source.caption = std::move(caption);
    for (const Original& tensor : tensors) add_sample(source, tensor);
  }
  summon_window(title);
  offer(title, tensors, {});
}

void Sender::summon_window(const std::string& title) {
  const std::scoped_lock lock(outbox_.mutex);
  const Clock::time_point last = outbox_.sources[title].last_offer;
  // A window that was closed on a loop stays closed.
  if (last == Clock::time_point() || Clock::now() > last + 5s) outbox_.asks_for_window = outbox_.has_window = true;
}

void Sender::watch(const std::string& title, std::vector<Listed> listing) {
  std::unique_ptr<Parcel> stale;  // An earlier watch's, freed once the lock is let go.
  const std::scoped_lock lock(outbox_.mutex);
  Outbox::Source& source = outbox_.sources[title];
  if (source.state == SourceState::ended) (source.spare ? stale : source.spare) = std::move(source.ready);
  if (std::exchange(source.state, SourceState::watched) != SourceState::watched) {
    source.step = 0;
    source.caption = {};
    outbox_.asks_for_window = outbox_.has_window = true;
  } else if (listing == source.listing) {
    return;
  }
  source.listing = std::move(listing);
  source.is_listing_due = true;
  outbox_.doorbell.ring();
}

std::vector<std::string> Sender::step(std::string_view title) {
  const std::scoped_lock lock(outbox_.mutex);
  const auto found = outbox_.sources.find(title);
  if (found == outbox_.sources.end() || found->second.state != SourceState::watched) return {};
  Outbox::Source& source = found->second;
  ++source.step;
  if (source.wanted.empty() || source.ready || source.is_on_its_way) return {};
  const Clock::time_point now = Clock::now();
  if (now < std::max({source.paid_until, source.wanted_from, source.next_offer})) return {};
  source.copying_since = now;
  return source.wanted;
}

void Sender::end_watch(const std::string& title) {
  const std::scoped_lock lock(outbox_.mutex);
  const auto found = outbox_.sources.find(title);
  if (found == outbox_.sources.end() || found->second.state != SourceState::watched) return;
  found->second.state = SourceState::ended;
  found->second.is_end_due = true;
  outbox_.doorbell.ring();
}

void Sender::finish() {
  std::unique_lock lock(outbox_.mutex);
  const auto is_over = [&] {
    return !outbox_.has_window || std::ranges::none_of(outbox_.sources, [](const auto& entry) {
      return entry.second.has_news() || entry.second.is_on_its_way;
    });
  };
  // For as long as the window keeps taking things.
  for (int64_t delivered = -1; courier_ && std::exchange(delivered, outbox_.deliveries) != outbox_.deliveries;) {
    if (outbox_.has_changed.wait_for(lock, 15s, is_over)) break;
  }
  lock.unlock();
  courier_.reset();
}

}  // namespace tensorloupe::link
