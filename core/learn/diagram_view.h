#pragma once

#include "core/diagram/sheet.h"
#include "core/tasks/latest.h"
#include "core/viewing/viewer.h"

namespace tensorloupe {

// Keeps the memory panel's scene up with the current tensor, and works out in the background what it needs.
class DiagramView {
 public:
  DiagramView(TensorCache& cache, TaskQueue& picture_queue, TaskQueue& model_queue)
      : cache_(cache),
        readings_(picture_queue),
        studies_(picture_queue),
        signals_(model_queue),
        bandwidths_(model_queue) {}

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

  bool can_measure() const { return !choices.is_typed || (scene_.kernel && !scene_.is_stale); }
  void measure();
  bool is_measuring() const { return bandwidths_.is_busy(); }
  bool is_busy() const { return readings_.is_busy() || studies_.is_busy() || signals_.is_busy() || is_measuring(); }
  std::string error() const;
  // In the typed index or layout that is on show.
  const std::optional<FormulaError>& mistake() const { return mistake_; }
  // The accesses in the typed kernel, even if the chosen one cannot be followed.
  std::span<const std::string> sites() const {
    return studies_.result() != nullptr ? studies_.result()->sites : std::span<const std::string>();
  }

  DiagramChoices choices;

 private:
  struct Measurement {
    bool operator==(const Measurement&) const = default;

    DType dtype;
    std::vector<std::pair<int, std::vector<int64_t>>> bytes;  // Of each lane.
  };

  struct StudyKey {
    bool operator==(const StudyKey&) const = default;

    std::shared_ptr<const MemoryModel> model;  // Null for a CuTe layout.
    TypedAccess access;
    TypedLayout layout;
    bool finds_remedies = false;
    OpenNames open_names = OpenNames::guessed;
    Index slice;
  };
  struct Study {
    std::shared_ptr<const KernelStudy> kernel;
    std::shared_ptr<const CuteStudy> cute;
    std::optional<FormulaError> mistake;
    std::vector<std::string> sites;
  };
  static Study study_of(const StudyKey& key);
  void update_study(Clock::time_point deadline);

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
  std::optional<FormulaError> mistake_;
  Latest<StudyKey, Study> studies_;
  Latest<std::pair<Stack, bool>, std::shared_ptr<const std::vector<SignalCurve>>> signals_;
  Latest<Measurement, std::shared_ptr<const Bandwidths>> bandwidths_;
};

}  // namespace tensorloupe
