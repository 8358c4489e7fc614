#pragma once

#include <optional>
#include <string>

#include "core/tasks/tasks.h"

namespace tensorloupe {

// A result that follows a changing key. Ask for it every frame; the last answer stays until a newer one arrives.
template <class Key, class Result>
class Latest {
 public:
  struct Answer {
    Key key;
    Result result;
  };

  explicit Latest(TaskQueue& queue) : queue_(queue) {}

  // Work on an older key is left to finish, so that a steady stream of changes still shows answers. Call reset() first
  // if those answers would be useless.
  void request(const Key& key, std::function<Result()> work) {
    request_made_by(key, [&] { return std::move(work); });
  }

  // Calls `make_work` only when the work starts, for work that has much to copy.
  template <class MakeWork>
  void request_made_by(const Key& key, const MakeWork& make_work) {
    wanted_ = key;
    poll();
    if (running_ || is_current() || failed_key_ == key) return;
    running_.emplace(key, queue_.start(std::function<Result()>(make_work())));
  }

  void poll(Clock::time_point wait_until = {}) {
    if (!running_ || !running_->task.is_done(wait_until)) return;
    try {
      answer_.emplace(running_->key, running_->task.take());
      failed_key_.reset();
    } catch (const std::exception& error) {
      failed_key_ = running_->key;
      error_ = error.what();
    }
    running_.reset();
  }

  void reset() {
    running_.reset();
    answer_.reset();
    wanted_.reset();
    failed_key_.reset();
  }

  // Stops, and does not try this key again.
  void cancel() {
    if (!is_busy()) return;
    running_.reset();
    failed_key_ = wanted_;
    error_ = "Cancelled.";
  }

  void try_again() { failed_key_.reset(); }

  // Possibly for an older key. Null if there is none.
  const Answer* answer() const { return answer_ ? &*answer_ : nullptr; }
  const Result* result() const { return answer_ ? &answer_->result : nullptr; }
  bool is_current() const { return answer_ && answer_->key == wanted_; }
  bool has_failed() const { return wanted_ && failed_key_ == wanted_; }
  bool is_busy() const { return wanted_ && !is_current() && !has_failed(); }
  const std::string& error() const { return error_; }
  double fraction() const { return running_ ? running_->task.fraction() : 0; }

 private:
  struct Running {
    Key key;
    Task<Result> task;
  };

  TaskQueue& queue_;
  std::optional<Key> wanted_;
  std::optional<Running> running_;
  std::optional<Answer> answer_;
  std::optional<Key> failed_key_;
  std::string error_;
};

}  // namespace tensorloupe
