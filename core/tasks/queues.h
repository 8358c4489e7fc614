#pragma once

#include "core/tasks/tasks.h"

namespace tensorloupe {

// The window's background work, kept apart so that slow work holds up nothing quicker.
struct Queues {
  // `wake` is called from other threads when there is something new to draw.
  explicit Queues(const std::function<void()>& wake)
      : picture(2, wake), statistics(1, wake), thumbnails(1, wake), models(2, wake), folders(2, wake) {}

  TaskQueue picture;
  TaskQueue statistics;
  TaskQueue thumbnails;
  TaskQueue models;
  TaskQueue folders;
};

}  // namespace tensorloupe
