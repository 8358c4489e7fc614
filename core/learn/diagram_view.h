#pragma once

#include "core/diagram/sheet.h"
#include "core/tasks/latest.h"
#include "core/viewing/viewer.h"

namespace tensorloupe {

// Keeps the memory panel's scene up with the current tensor, and works out in the background what it needs.
class DiagramView {
 public:
  DiagramView(TensorCache& cache, TaskQueue& picture_queue, TaskQueue& model_queue)
      : cache_(cache), readings_(picture_queue), signals_(model_queue), bandwidths_(model_queue) {}

  // Once a frame while it is in sight. There must be a tensor.
  void follow(const Viewer& viewer);
  Sheet draw(const Viewer& viewer, const Pointee& hovered, const Ink& ink, Point size, Clock::time_point deadline);
  // While it is not.
  void rest();

  // As last drawn. Its model is null at rest.
  const Scene& scene() const { return scene_; }

  void forget_change() { scene_.transition.reset(); }
  void replay() { began_ = Clock::now(); }
  bool is_animating() const { return scene_.transition && scene_.progress < 1; }

  void measure();
  bool is_measuring() const { return bandwidths_.is_busy(); }
  bool is_busy() const { return readings_.is_busy() || signals_.is_busy() || is_measuring(); }
  std::string error() const;

  DiagramChoices choices;

 private:
  struct Measurement {
    bool operator==(const Measurement&) const = default;

    DType dtype;
    std::vector<int64_t> slots;
  };

  void point_at(const Viewer& viewer, const Pointee& hovered);
  void update_topic(Clock::time_point deadline);
  Measurement measurement() const;

  TensorCache& cache_;
  Scene scene_;
  TensorHandle tensor_;
  uint64_t arrangement_ = 0;
  size_t steps_done_ = 0;
  Clock::time_point began_;
  std::optional<Measurement> measured_;
  Latest<std::vector<Wish>, std::shared_ptr<const Readings>> readings_;
  Latest<std::pair<Stack, bool>, std::shared_ptr<const std::vector<SignalCurve>>> signals_;
  Latest<Measurement, std::shared_ptr<const Bandwidths>> bandwidths_;
};

}  // namespace tensorloupe
