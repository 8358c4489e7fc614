#include "core/tasks/tasks.h"
#include "core/base/system.h"

namespace tensorloupe {

TaskQueue::TaskQueue(int threads, std::function<void()> on_done) : on_done_(std::move(on_done)) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
}

void TaskQueue::push(std::function<void()> work) {
  {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(std::move(work));
  }
  has_work_.notify_one();
}

void TaskQueue::serve(const std::stop_token& stop) {
  // With few cores and software OpenGL, drawing would otherwise wait its turn behind the work.
  lower_thread_priority();
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
    std::function<void()> work = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    std::exchange(work, nullptr)();
    on_done_();
    lock.lock();
  }
}

}  // namespace tensorloupe
