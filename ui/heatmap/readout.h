#pragma once

#include "core/compute/quantized.h"
#include "core/tasks/latest.h"
#include "ui/heatmap/canvas.h"
#include "ui/heatmap/stage.h"

namespace tensorloupe::ui {

// Says what is under the pointer. Where a pixel covers many elements, it names the one that stands out.
class Readout {
 public:
  explicit Readout(TaskQueue& queue) : probe_(queue) {}

  // `pointed_at` is the tensor of the picture under the pointer.
  void draw(Stage& stage, const Canvas& canvas, std::optional<PlanePoint> point, const LazyTensor* pointed_at);

 private:
  struct Probe {
    Index index;
    Element element;
    double summary;
    Element stored;  // Differs if a part of a complex number is drawn.
    std::optional<BlockFacts> block;
    std::optional<Element> other;  // In a comparison.
    std::string terms;             // Of a decoded weight.
  };

  struct Key {
    bool operator==(const Key&) const = default;

    GridKey cell;
    LazyTensor own;
    std::optional<LazyTensor> other;
  };

  Latest<Key, Probe> probe_;
};

}  // namespace tensorloupe::ui
