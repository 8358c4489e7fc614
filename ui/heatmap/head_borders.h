#pragma once

#include "core/analysis/heads.h"
#include "ui/heatmap/canvas.h"
#include "ui/heatmap/stage.h"

namespace tensorloupe::ui {

// Lines between the heads of an attention weight.
class HeadBorders {
 public:
  explicit HeadBorders(TaskQueue& queue) : counts_(queue) {}

  void draw(Stage& stage, const Canvas& canvas);
  // What the lines stand for, or why there are none.
  const std::string& caption() const { return caption_; }

 private:
  Latest<uint64_t, HeadCounts> counts_;
  std::string caption_;
};

}  // namespace tensorloupe::ui
