#include "core/base/progress.h"

#include <algorithm>

namespace tensorloupe {
namespace {

thread_local ProgressScope* innermost = nullptr;

double share(int64_t part, int64_t total) {
  return total > 0 ? static_cast<double>(part) / static_cast<double>(total) : 0;
}

}  // namespace

ProgressScope::ProgressScope(Progress& progress) : outer_(innermost), progress_(&progress) { innermost = this; }

ProgressScope::ProgressScope(int64_t done, int64_t part, int64_t total) : outer_(innermost) {
  if (outer_ != nullptr) {
    progress_ = outer_->progress_;
    start_ = outer_->start_ + outer_->width_ * share(done, total);
    width_ = outer_->width_ * share(part, total);
  }
  innermost = this;
}

ProgressScope::~ProgressScope() { innermost = outer_; }

void report_progress(int64_t done, int64_t total) {
  if (innermost == nullptr || innermost->progress_ == nullptr) return;
  Progress& progress = *innermost->progress_;
  if (progress.cancelled) throw Cancelled();
  progress.fraction = std::max(progress.fraction.load(), innermost->start_ + innermost->width_ * share(done, total));
}

}  // namespace tensorloupe
