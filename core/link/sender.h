#pragma once

#include "core/link/courier.h"

namespace tensorloupe::link {

// A program's end of the link, for any of its threads. Only finish() ever waits for the window.
class Sender {
 public:
  // One for each process: a forked child gets its own.
  static Sender& instance();

  // Empty arguments change nothing.
  void configure(std::string_view program_name, std::string_view window_program);
  bool has_window();
  // Empty unless the window is connected, and in a browser.
  std::string page_address();

  // Without a step, showings are counted.
  void show(const std::string& title, std::span<const Original> tensors, std::optional<int64_t> step = {},
            Caption caption = {});
  // Before an offer that stands for a show().
  void summon_window(const std::string& title);

  // Begins a watch, or changes what it lists.
  void watch(const std::string& title, std::vector<Listed> listing);
  // Counts a step. Gives the names that the window wants, if there is time to copy them now; answer with offer().
  std::vector<std::string> step(std::string_view title);
  void offer(const std::string& title, std::span<const Original> tensors, std::vector<std::string> absent);
  void end_watch(const std::string& title);

  // As the program exits: gives the window a while to take what is left, and lets go of everything.
  void finish();

 private:
  Sender();

  Outbox outbox_;
  std::optional<Courier> courier_;
};

}  // namespace tensorloupe::link
