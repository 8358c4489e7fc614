#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/base/progress.h"

namespace tensorloupe {

using Clock = std::chrono::steady_clock;

// Work in progress. Dropping it cancels the work.
template <class Result>
class Task {
 public:
  Task(std::future<Result> future, std::shared_ptr<Progress> progress)
      : future_(std::move(future)), progress_(std::move(progress)) {}
  Task(Task&&) noexcept = default;
  Task& operator=(Task&&) = delete;
  ~Task() { cancel(); }

  bool is_done(Clock::time_point wait_until = {}) const {
    return future_.wait_until(wait_until) == std::future_status::ready;
  }
  double fraction() const { return progress_->fraction; }
  void cancel() {
    if (progress_) progress_->cancelled = true;
  }
  // Throws what the work threw.
  Result take() { return future_.get(); }

 private:
  std::future<Result> future_;
  std::shared_ptr<Progress> progress_;
};

// Threads that run work in the order given.
class TaskQueue {
 public:
  // `on_done` is called on a worker after each task.
  TaskQueue(int threads, std::function<void()> on_done);

  template <class Result>
  Task<Result> start(std::function<Result()> work) {
    auto progress = std::make_shared<Progress>();
    auto packaged = std::make_shared<std::packaged_task<Result()>>([work = std::move(work), progress]() mutable {
      const std::function<Result()> released_on_return = std::exchange(work, nullptr);
      const ProgressScope scope(*progress);
      report_progress(0, 1);
      return released_on_return();
    });
    Task<Result> task(packaged->get_future(), progress);
    push([packaged] { (*packaged)(); });
    return task;
  }

 private:
  void push(std::function<void()> work);
  void serve(const std::stop_token& stop);

  std::function<void()> on_done_;
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::deque<std::function<void()>> waiting_;
  std::vector<std::jthread> threads_;
};

}  // namespace tensorloupe
