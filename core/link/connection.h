#pragma once
// Messages over a Unix socket: JSON, with open files attached.

#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/local_socket.h"
#include "core/formats/json/fields.h"

namespace tensorloupe::link {

using Clock = std::chrono::steady_clock;

struct Message {
  Json body;
  std::vector<SharedDescriptor> files;
};

// For one thread. It never waits for the other side except in exchange(), so two that send at once cannot deadlock.
class Connection {
 public:
  // Fails if the other side is another user's.
  explicit Connection(SharedDescriptor socket);

  void queue(const Message& message);
  bool has_unsent() const { return !outbox_.empty(); }
  // Sends what it can, waits for something to happen, and gives the whole messages that have come. Empty once the other
  // side has gone. Fails for bytes that are no message.
  std::optional<std::vector<Message>> exchange(const Doorbell& doorbell, Timeout timeout);
  int peer_process() const { return peer_process_; }

 private:
  struct Outgoing {
    std::string bytes;
    std::vector<SharedDescriptor> files;
    size_t sent = 0;
  };

  void send_some();
  bool receive_some();
  std::optional<Message> pop_message();

  SharedDescriptor socket_;
  int peer_process_ = 0;
  std::deque<Outgoing> outbox_;
  std::string inbox_;
  std::deque<SharedDescriptor> received_files_;
};

}  // namespace tensorloupe::link
