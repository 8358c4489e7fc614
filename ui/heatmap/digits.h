#pragma once

#include <string>
#include <vector>

#include "core/tasks/latest.h"
#include "ui/heatmap/canvas.h"
#include "ui/heatmap/stage.h"

namespace tensorloupe::ui {

// Writes each value in its cell, once cells are large enough.
class CellDigits {
 public:
  explicit CellDigits(TaskQueue& queue) : values_(queue) {}

  void draw(Stage& stage, const Canvas& canvas, const LazyTensor& tensor, const Coloring& coloring);

 private:
  struct Key {
    bool operator==(const Key&) const = default;

    LazyTensor tensor;
    Plane plane;
    Bins rows;
    Bins columns;
    size_t characters;
  };

  struct Label {
    PlanePoint point;
    double value;
    std::string text;
  };

  Latest<Key, std::vector<Label>> values_;
};

}  // namespace tensorloupe::ui
