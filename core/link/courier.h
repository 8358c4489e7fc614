#pragma once

#include <thread>

#include "core/base/process.h"
#include "core/link/outbox.h"

namespace tensorloupe::link {

// A thread that finds or starts the window, and empties an outbox into it. It does all the waiting.
class Courier {
 public:
  Courier(Outbox& outbox, std::filesystem::path socket);
  Courier(const Courier&) = delete;
  Courier& operator=(const Courier&) = delete;
  ~Courier();

 private:
  void run(const std::stop_token& stop);
  void find_window();
  void talk();
  void handle(const Message& message);
  void take_back(const Done& done);
  bool send_next();
  void hang_up();
  Timeout tidy_up();
  void complain(const std::string& text);

  Outbox& outbox_;
  std::filesystem::path socket_;
  std::optional<WindowProcess> started_;
  Clock::time_point patient_until_;  // With the window that was started.
  Clock::time_point next_attempt_;
  std::optional<Connection> connection_;
  std::optional<Welcome> welcome_;
  std::map<std::string, std::unique_ptr<Parcel>> on_their_way_;
  std::string last_complaint_;
  std::jthread thread_;
};

}  // namespace tensorloupe::link
