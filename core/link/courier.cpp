#include "core/link/courier.h"

#include <algorithm>
#include <cstdio>

#include "core/base/local_socket.h"
#include "core/base/text.h"
#include "core/link/page_address.h"

namespace tensorloupe::link {
namespace {

using namespace std::chrono_literals;

constexpr auto kBetweenSendings = 50ms;
constexpr size_t kMostOnTheirWay = 32;  // Each may hold a descriptor.

Timeout sooner(Timeout timeout, Clock::time_point moment) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(moment - Clock::now());
  return timeout ? std::min(*timeout, left) : left;
}

}  // namespace

Courier::Courier(Outbox& outbox, std::filesystem::path socket)
    : outbox_(outbox), socket_(std::move(socket)), thread_(std::bind_front(&Courier::run, this)) {}

Courier::~Courier() {
  thread_.request_stop();
  outbox_.doorbell.ring();
}

void Courier::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      if (!connection_) find_window();
      connection_ ? talk() : outbox_.doorbell.wait(tidy_up());
    } catch (const std::exception& error) {
      // Nothing that goes wrong here is worth the program's life.
      complain(error.what());
      hang_up();
      next_attempt_ = Clock::now() + 5s;
    }
  }
  close_in_forked_children(nullptr);
}

void Courier::complain(const std::string& text) {
  if (std::exchange(last_complaint_, text) != text) std::fprintf(stderr, "tensorloupe: %s\n", printable(text).c_str());
}

void Courier::find_window() {
  std::unique_lock lock(outbox_.mutex);
  // Until there is something to send, the program may still be choosing its name.
  if (outbox_.sources.empty()) return;
  const bool is_asked = std::exchange(outbox_.asks_for_window, false);
  const Hello hello{outbox_.program_name};
  const std::string program = outbox_.window_program;
  lock.unlock();
  if (!is_asked && Clock::now() < next_attempt_) return;

  const std::optional<std::string> outcome = started_ ? started_->outcome() : "";
  const bool is_starting = Clock::now() < patient_until_;
  if (SharedDescriptor socket = connect_to(socket_)) {
    connection_.emplace(socket);
    // A data loader's workers would otherwise keep the link open after the program has been killed.
    close_in_forked_children(socket.get());
    connection_->queue(to_message(hello));
    patient_until_ = {};
    const std::string url = published_page_address(socket_);
    lock.lock();
    const bool is_new = std::exchange(outbox_.page_address, url) != url;
    lock.unlock();
    if (is_new && !url.empty())
      std::fprintf(stderr, "tensorloupe: the window is at %s\ntensorloupe: %s\n", url.c_str(),
                   forwarding_advice(url).c_str());
  } else if (is_starting && outcome && !outcome->empty()) {
    throw Error(*outcome);
  } else if (is_asked && !is_starting) {
    started_.emplace(program, socket_.native() + ".log");
    patient_until_ = Clock::now() + 20s;
  }
  next_attempt_ = Clock::now() + (Clock::now() < patient_until_ ? 20ms : 500ms);
  lock.lock();
  outbox_.has_window = connection_ || Clock::now() < patient_until_ || outbox_.asks_for_window;
  outbox_.has_changed.notify_all();
}

void Courier::talk() {
  while (welcome_ && send_next()) continue;
  const std::optional<std::vector<Message>> messages = connection_->exchange(outbox_.doorbell, tidy_up());
  if (!messages) return hang_up();
  for (const Message& message : *messages) handle(message);
}

void Courier::handle(const Message& message) {
  const std::string& type = type_of(message);
  if (type == "refusal") fail("the window hung up: {}", read_refusal(message).reason);
  if (type == "welcome") welcome_ = read_welcome(message);
  if (type == "done") take_back(read_done(message));
  if (type == "want") {
    Want want = read_want(message);
    const std::scoped_lock lock(outbox_.mutex);
    if (const auto source = outbox_.sources.find(want.source); source != outbox_.sources.end()) {
      source->second.wanted = std::move(want.names);
      source->second.wanted_from = Clock::now() + std::chrono::milliseconds(want.rest_ms);
    }
  }
}

void Courier::take_back(const Done& done) {
  auto returned = on_their_way_.extract(done.source);
  if (returned.empty()) return;
  if (done.needs_host_memory && welcome_) welcome_->gpu.clear();
  const std::scoped_lock lock(outbox_.mutex);
  Outbox::Source& source = outbox_.sources.at(done.source);
  source.is_on_its_way = false;
  source.is_listing_due = source.is_listing_due || (done.needs_host_memory && source.state != SourceState::shown);
  // What it displaces is freed once the lock is let go.
  std::swap(done.needs_host_memory && !source.ready ? source.ready : source.spare, returned.mapped());
  ++outbox_.deliveries;
  outbox_.has_changed.notify_all();
}

bool Courier::send_next() {
  if (on_their_way_.size() >= kMostOnTheirWay) return false;
  std::unique_lock lock(outbox_.mutex);
  const auto due = std::ranges::find_if(outbox_.sources, [](const auto& entry) {
    return entry.second.has_news() && !entry.second.is_on_its_way && Clock::now() >= entry.second.next_sending;
  });
  if (due == outbox_.sources.end()) return false;
  auto& [title, source] = *due;
  Update update{title, source.state, source.step};
  if (std::exchange(source.is_listing_due, false)) update.listing = source.listing;
  update.samples = std::exchange(source.samples, {});
  update.caption = source.caption;
  source.is_end_due = false;
  source.is_on_its_way = true;
  source.next_sending = Clock::now() + kBetweenSendings;
  const std::unique_ptr<Parcel>& parcel = on_their_way_[title] = std::move(source.ready);
  lock.unlock();

  if (parcel && parcel->uses_gpu()) ignore_graph_captures();
  if (parcel) parcel->describe(update, welcome_->gpu);
  connection_->queue(to_message(update));
  return true;
}

// The next window is told of every watch. What was on its way is dropped, since it may be what ended this one.
void Courier::hang_up() {
  close_in_forked_children(nullptr);
  connection_.reset();
  welcome_.reset();
  on_their_way_.clear();
  patient_until_ = {};
  const std::scoped_lock lock(outbox_.mutex);
  outbox_.page_address.clear();
  for (auto& [title, source] : outbox_.sources) {
    source.is_on_its_way = source.is_end_due = false;
    source.is_listing_due = source.state == SourceState::watched;
    source.wanted.clear();
  }
  outbox_.has_window = outbox_.asks_for_window;
  outbox_.has_changed.notify_all();
}

// Frees the memory that is no longer reused, and says when there is next something to do.
Timeout Courier::tidy_up() {
  std::vector<std::unique_ptr<Parcel>> unused;
  Timeout timeout;
  std::unique_lock lock(outbox_.mutex);
  if (connection_) outbox_.asks_for_window = false;
  for (auto& [title, source] : outbox_.sources) {
    const Clock::time_point expiry = source.state == SourceState::watched && connection_
                                         ? std::max(source.last_offer, source.paid_until) + 30s
                                         : source.last_offer + 3s;
    if (source.spare && (Clock::now() >= expiry || source.spare->is_mostly_unused()))
      unused.push_back(std::move(source.spare));
    if (source.spare) timeout = sooner(timeout, expiry);
    if (!source.has_news() || source.is_on_its_way || on_their_way_.size() >= kMostOnTheirWay) continue;
    if (!connection_ || welcome_) timeout = sooner(timeout, connection_ ? source.next_sending : next_attempt_);
  }
  lock.unlock();
  if (std::ranges::any_of(unused, &Parcel::uses_gpu)) ignore_graph_captures();
  return timeout;
}

}  // namespace tensorloupe::link
