#pragma once

#include <atomic>
#include <cstdint>
#include <exception>

namespace tensorloupe {

class Cancelled : public std::exception {
 public:
  const char* what() const noexcept override { return "cancelled"; }
};

// Shared between a piece of work and whoever watches it.
struct Progress {
  std::atomic<double> fraction{0};
  std::atomic<bool> cancelled{false};
};

// While one lives, report_progress on this thread moves its Progress.
class ProgressScope {
 public:
  explicit ProgressScope(Progress& progress);
  // The part of the enclosing scope from `done` to `done + part` out of `total`.
  ProgressScope(int64_t done, int64_t part, int64_t total);
  ProgressScope(const ProgressScope&) = delete;
  ProgressScope& operator=(const ProgressScope&) = delete;
  ~ProgressScope();

 private:
  friend void report_progress(int64_t done, int64_t total);

  ProgressScope* outer_;
  Progress* progress_ = nullptr;
  double start_ = 0;
  double width_ = 1;
};

// Also where work notices cancellation: throws Cancelled.
void report_progress(int64_t done, int64_t total);

}  // namespace tensorloupe
