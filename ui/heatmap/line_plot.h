#pragma once

#include <vector>

#include "core/tasks/latest.h"
#include "ui/heatmap/canvas.h"
#include "ui/heatmap/stage.h"

namespace tensorloupe::ui {

// A row or a column of the picture.
struct PlaneLine {
  // The only row, or else the one whole row or column that is selected.
  static std::optional<PlaneLine> to_plot(const Viewer& viewer);

  bool is_row;
  int64_t place;
};

// One such as a line under the heatmap, over the part that is in sight. Zoomed out, it is the band from least to
// greatest.
class LinePlot {
 public:
  explicit LinePlot(TaskQueue& queue) : envelope_(queue) {}

  void draw(Stage& stage, const LazyTensor& tensor, PlaneLine line, const Canvas& canvas, float top, float bottom);

 private:
  struct Envelope {
    std::vector<double> least;
    std::vector<double> greatest;
    ColorScale range;  // Of the whole line's finite values.
  };

  Latest<std::pair<GridKey, bool>, Envelope> envelope_;
};

}  // namespace tensorloupe::ui
