#pragma once

#include <vector>

#include "core/tasks/latest.h"
#include "ui/heatmap/canvas.h"
#include "ui/heatmap/stage.h"

namespace tensorloupe::ui {

// A plane of one row as a line, under the heatmap and on its axis. Zoomed out, it is the band from least to greatest.
class LinePlot {
 public:
  explicit LinePlot(TaskQueue& queue) : envelope_(queue) {}

  void draw(Stage& stage, const LazyTensor& tensor, const PictureFeed& feed, const Canvas& canvas, float top,
            float bottom);

 private:
  struct Envelope {
    std::vector<double> least;
    std::vector<double> greatest;
  };

  Latest<GridKey, Envelope> envelope_;
};

}  // namespace tensorloupe::ui
