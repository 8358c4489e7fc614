#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tensorloupe {

// What the numbers in a checkpoint's name say, as in epoch=2-step=300-val_loss=0.25.ckpt.
struct CheckpointName {
  explicit CheckpointName(std::string_view name);

  // By epoch, then by step, then by any other whole numbers; never by a metric.
  bool is_before(const CheckpointName& other) const { return progress < other.progress; }

  std::string pattern;  // With # for each number. Equal within a series.
  bool has_numbers = false;
  std::vector<double> progress;  // Empty if it has only metrics.
};

}  // namespace tensorloupe
