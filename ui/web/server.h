#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace tensorloupe::ui {

// Serves one page and its WebSocket on the loopback interface, to whoever has the token. A page that joins takes the
// place of the one before.
class Server {
 public:
  struct Event {
    enum class Kind : uint8_t { joined, message, left };

    Kind kind;
    uint64_t page;
    std::string text = {};
  };

  // With port 0, any that is free. The page's scripts must carry `script_key` as their nonce. `on_event` is called on
  // the server's thread.
  Server(int port, std::string markup, const std::string& script_key, std::function<void(Event)> on_event);
  ~Server();

  const std::string& url() const;
  // Dropped if that page has left.
  void send(uint64_t page, std::string bytes);

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace tensorloupe::ui
