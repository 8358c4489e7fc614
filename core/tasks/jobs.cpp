#include "core/tasks/jobs.h"

#include <algorithm>

namespace tensorloupe {

void Jobs::poll() {
  while (!running_.empty() && running_.front().task.is_done()) {
    Job job = std::move(running_.front());
    running_.pop_front();
    attempt([&] {
      try {
        if (const Sequel sequel = job.task.take()) sequel();
      } catch (const Cancelled&) {
        notify(job.label + " was cancelled.");
      }
    });
  }
}

void Jobs::notify(std::string text, bool is_error) {
  notices_.remove_if([&](const Notice& notice) { return notice.text == text; });
  failures_ += is_error ? 1 : 0;
  notices_.push_back({std::move(text), is_error, Clock::now()});
}

bool Jobs::shows_error() const { return std::ranges::any_of(notices_, &Notice::is_error); }

bool Jobs::attempt(const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const std::exception& error) {
    notify(error.what(), true);
    return false;
  }
}

}  // namespace tensorloupe
