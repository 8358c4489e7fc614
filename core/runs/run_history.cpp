#include "core/runs/run_history.h"

#include <algorithm>

#include "core/base/text.h"

namespace tensorloupe {

size_t RunHistory::next() const { return std::ranges::find(is_measured_, false) - is_measured_.begin(); }

double RunHistory::fraction() const {
  return (static_cast<double>(std::ranges::count(is_measured_, true)) + measuring_.fraction()) /
         static_cast<double>(std::max<size_t>(steps_.size(), 1));
}

void RunHistory::retrack() {
  const Clock::time_point start = Clock::now();
  tracks_ = tracks_of(steps_);
  ++version_;
  next_retrack_ = Clock::now() + 20 * (Clock::now() - start);
}

void RunHistory::set_checkpoints(const std::vector<std::filesystem::path>& paths,
                                 const std::filesystem::path& rewritten) {
  std::vector<Step> old = std::exchange(steps_, {});
  const std::vector<bool> was_measured = std::exchange(is_measured_, {});
  for (const std::filesystem::path& path : paths) {
    const auto known = std::ranges::find(old, path, &Step::path);
    const bool keeps =
        known != old.end() && path != rewritten && was_measured[known - old.begin()] && known->problem.empty();
    steps_.push_back(keeps ? std::move(*known) : Step{path});
    is_measured_.push_back(keeps);
  }
  measuring_.reset();
  saves_ = 0;
  retrack();
}

void RunHistory::add_save(Step step) {
  constexpr size_t kMostSaves = 200;
  if (steps_.size() == kMostSaves) steps_.erase(steps_.begin());
  step.path = fmt("save {}", ++saves_);
  steps_.push_back(std::move(step));
  is_measured_.assign(steps_.size(), true);
  retrack();
}

void RunHistory::want_spectra() {
  if (std::exchange(has_spectra_, true) || saves_ > 0) return;
  is_measured_.assign(steps_.size(), false);
  measuring_.reset();
}

void RunHistory::update(const OpenOptions& options) {
  if (is_paused) measuring_.reset();
  while (is_busy()) {
    const size_t step = next();
    size_t readable = step;
    while (readable > 0 && !steps_[readable - 1].problem.empty()) --readable;
    const std::filesystem::path& path = steps_[step].path;
    measuring_.request(path, [&cache = cache_, path, options, with_spectra = has_spectra_,
                              before = readable > 0 ? steps_[readable - 1].path : std::filesystem::path()] {
      return measure_checkpoint(path, before, options, {}, cache, with_spectra);
    });
    if (measuring_.is_busy()) return;
    steps_[step] = measuring_.has_failed() ? Step{path, {}, measuring_.error()} : *measuring_.result();
    is_measured_[step] = true;
    measuring_.reset();
    if (!is_busy() || Clock::now() >= next_retrack_) retrack();
  }
}

}  // namespace tensorloupe
