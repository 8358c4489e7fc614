#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "core/runs/timeline.h"
#include "core/tasks/latest.h"

namespace tensorloupe {

// The measurements of a run's steps. Checkpoints are read one by one in the background; saves come measured.
class RunHistory {
 public:
  RunHistory(TensorCache& cache, TaskQueue& queue) : cache_(cache), measuring_(queue) {}

  // Keeps what is known of those that stay, but for `rewritten`.
  void set_checkpoints(const std::vector<std::filesystem::path>& paths, const std::filesystem::path& rewritten = {});
  void add_save(Step step);
  // From now on. Checkpoints are read again for them, but the earlier saves of a watched file are gone.
  void want_spectra();
  void forget_spectra() { has_spectra_ = false; }
  // Call once a frame.
  void update(const OpenOptions& options);

  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<Track>& tracks() const { return tracks_; }
  bool is_measured(size_t step) const { return is_measured_[step]; }
  bool is_busy() const { return !is_paused && next() < steps_.size(); }
  double fraction() const;
  // Changes whenever the steps or tracks do.
  uint64_t version() const { return version_; }

  bool is_paused = false;

 private:
  size_t next() const;
  void retrack();

  TensorCache& cache_;
  std::vector<Step> steps_;
  std::vector<bool> is_measured_;
  std::vector<Track> tracks_;
  Latest<std::filesystem::path, Step> measuring_;
  Clock::time_point next_retrack_;  // So that a long run of a large model takes a small share of the frames.
  int64_t saves_ = 0;
  bool has_spectra_ = false;
  uint64_t version_ = 0;
};

}  // namespace tensorloupe
