#include "core/live/listener.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/link/gpu_sharing.h"
#include "core/live/unpacking.h"

namespace tensorloupe {

void Arrival::absorb(Arrival later) {
  if (later.state == link::SourceState::shown) tensors.clear();
  later.tensors.merge(tensors);
  constexpr size_t kMostSamples = size_t{1} << 18;  // For a window that is paused.
  if (samples.size() > kMostSamples) samples.erase(samples.begin(), samples.begin() + kMostSamples / 2);
  std::ranges::move(later.samples, std::back_inserter(samples));
  later.samples = std::move(samples);
  if (!later.listing) later.listing = std::move(listing);
  *this = std::move(later);
}

Listener::Listener(std::unique_ptr<ListeningSocket> socket, TensorCache& cache, std::function<void()> wake)
    : socket_(std::move(socket)),
      cache_(cache),
      wake_(std::move(wake)),
      thread_(std::bind_front(&Listener::accept_programs, this)) {}

Listener::~Listener() {
  thread_.request_stop();
  doorbell_.ring();
  thread_.join();
  socket_.reset();
  for (Peer& peer : peers_) {
    peer.thread.request_stop();
    peer.doorbell.ring();
  }
}

Listener::News Listener::take_news() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(news_, {});
}

void Listener::ask(uint64_t peer, link::Want want) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(peers_, peer, &Peer::number);
  if (found == peers_.end()) return;
  link::Want& place = found->wants[want.source];
  place = std::move(want);
  found->doorbell.ring();
}

void Listener::accept_programs(const std::stop_token& stop) {
  constexpr size_t kMostPeers = 64;
  for (uint64_t number = 1; !stop.stop_requested(); ++number) {
    const SharedDescriptor socket = socket_->accept(doorbell_);
    const std::scoped_lock lock(mutex_);
    peers_.remove_if([](const Peer& peer) { return peer.has_left; });
    if (!socket) continue;
    try {
      if (peers_.size() >= kMostPeers) {
        link::Connection(socket).queue(link::to_message(link::Refusal{fmt("it has {} programs already", kMostPeers)}));
        continue;
      }
      std::list<Peer> newcomer;
      Peer& peer = newcomer.emplace_back(number);
      peer.thread = std::jthread([this, &peer, socket](const std::stop_token& token) { serve(token, peer, socket); });
      peers_.splice(peers_.end(), newcomer);
    } catch (const std::exception& error) {
      news_.problems.push_back(fmt("Cannot take a program's tensors: {}", error.what()));
    }
  }
}

void Listener::serve(const std::stop_token& stop, Peer& peer, SharedDescriptor socket) {
  std::string program = "a program";
  std::optional<link::Connection> connection;
  std::string problem;
  try {
    converse(stop, peer, connection.emplace(std::move(socket)), program);
  } catch (const std::exception& error) {
    problem = error.what();
    if (connection) connection->queue(link::to_message(link::Refusal{problem}));
  }
  {
    const std::scoped_lock lock(mutex_);
    if (!problem.empty()) news_.problems.push_back(fmt("Hung up on {}: {}", printable(program), problem));
    news_.departed.push_back(peer.number);
    peer.has_left = true;
  }
  doorbell_.ring();  // Has this thread joined, which closes the socket.
  wake_();
}

void Listener::converse(const std::stop_token& stop, Peer& peer, link::Connection& connection, std::string& program) {
  bool has_greeted = false;
  while (!stop.stop_requested()) {
    const std::optional<std::vector<link::Message>> messages = connection.exchange(peer.doorbell, std::nullopt);
    if (!messages) return;
    for (const link::Message& message : *messages) {
      if (!std::exchange(has_greeted, true)) {
        program = link::read_hello(message).program;
        const bool has_gpu = cache_.device() == Device::cuda;
        connection.queue(link::to_message(link::Welcome{has_gpu ? link::gpu_uuid(cuda_status().index) : ""}));
      } else if (link::type_of(message) == "update") {
        const link::Done done = take(link::read_update(message), {peer.number, program, connection.peer_process()});
        connection.queue(link::to_message(done));
      }
    }
    // Requests wait here, where a later one replaces them, while the program is not reading.
    if (connection.has_unsent()) continue;
    std::unique_lock lock(mutex_);
    const std::map<std::string, link::Want> wants = std::exchange(peer.wants, {});
    lock.unlock();
    for (const auto& [source, want] : wants) connection.queue(link::to_message(want));
  }
}

link::Done Listener::take(const link::Update& update, Arrival arrival) {
  const std::optional<std::vector<Tensor>> tensors = link::unpack(update, cache_.device() == Device::cuda);
  if (!tensors) return {update.source, true};
  arrival.source = update.source;
  arrival.state = update.state;
  arrival.step = update.step;
  arrival.listing = update.listing;
  arrival.samples = update.samples;
  arrival.caption = update.caption;
  if (update.state == link::SourceState::shown) arrival.listing.emplace();
  for (const std::string& name : update.absent) arrival.tensors[name] = std::nullopt;
  for (size_t i = 0; i < tensors->size(); ++i) {
    const Tensor& tensor = (*tensors)[i];
    const link::Placed& placed = update.tensors[i];
    arrival.tensors[placed.name] = {LazyTensor{LazyStorage::held(tensor.storage), tensor.dtype, tensor.layout},
                                    compute_statistics(tensor), update.step, !update.segments[placed.segment].file};
    if (update.state == link::SourceState::shown)
      arrival.listing->push_back({placed.name, tensor.dtype, tensor.layout.shape});
  }
  {
    const std::scoped_lock lock(mutex_);
    const auto earlier = std::ranges::find_if(news_.arrivals, [&](const Arrival& other) {
      return other.peer == arrival.peer && other.source == arrival.source;
    });
    earlier == news_.arrivals.end() ? news_.arrivals.push_back(std::move(arrival))
                                    : earlier->absorb(std::move(arrival));
  }
  wake_();
  return {update.source};
}

}  // namespace tensorloupe
