#pragma once

#include <list>
#include <string>

#include "core/tasks/tasks.h"

namespace tensorloupe {

// Background work that the user asked for, such as opening or saving, and the messages that come of it.
class Jobs {
 public:
  // What to do on the window's thread once the work is done.
  using Sequel = std::function<void()>;

  struct Job {
    std::string label;
    Task<Sequel> task;
  };

  struct Notice {
    std::string text;
    bool is_error = false;
    Clock::time_point posted;
  };

  explicit Jobs(std::function<void()> wake) : queue_(1, std::move(wake)) {}

  // Jobs run one after another.
  void start(std::string label, std::function<Sequel()> work) {
    running_.push_back({std::move(label), queue_.start(std::move(work))});
  }
  // Runs the sequels of finished jobs, and reports their failures.
  void poll();
  std::list<Job>& running() { return running_; }

  void notify(std::string text, bool is_error = false);
  // Runs `action`, turning a failure into a notice. Returns whether it went well.
  bool attempt(const std::function<void()>& action);
  std::list<Notice>& notices() { return notices_; }
  bool shows_error() const;
  int failures() const { return failures_; }

 private:
  TaskQueue queue_;
  std::list<Job> running_;
  std::list<Notice> notices_;
  int failures_ = 0;
};

}  // namespace tensorloupe
