#pragma once

#include <optional>
#include <string>

#include "core/analysis/compare/explain.h"
#include "core/viewing/viewer.h"

namespace tensorloupe {

// What the current tensor is set against.
struct Counterpart {
  LazyTensor tensor;
  bool is_a = false;  // Which of the two is the reference.
  std::string label_a;
  std::string label_b;
  std::string label_difference = "B − A";
  bool meets_whole = true;       // Otherwise it meets the current view, as that is.
  bool needs_verdict = true;     // Otherwise elements are paired as they lie.
  int64_t block = 0;             // See Quantized.
  std::string remark;            // In place of their own verdict, if that does not tell all.
  std::optional<bool> is_right;  // If a whole comparison has judged them.
};

// The two further pictures of a comparison: the counterpart and the difference, both in the current view's order and
// under the viewer's camera.
class DiffView {
 public:
  enum class Shown : uint8_t { all, both, a, b, difference };
  enum class Side : uint8_t { own, other, difference };
  struct Pictures {
    LazyTensor other;
    LazyTensor difference;
  };

  DiffView(TensorCache& cache, TaskQueue& picture_queue, TaskQueue& statistics_queue)
      : cache_(cache),
        explanation_(statistics_queue),
        other_(cache, picture_queue, statistics_queue),
        difference_(cache, picture_queue, statistics_queue) {}

  // Call before drawing, and again if the view may have changed since.
  void follow(const Viewer& viewer, std::optional<Counterpart> counterpart, Clock::time_point deadline);
  // Call once a frame, after the camera has moved.
  void update(const Viewer& viewer, Clock::time_point deadline);

  const std::optional<Counterpart>& counterpart() const { return counterpart_; }
  // Whether there are pictures, or will be.
  bool is_active() const;
  bool is_busy() const { return explanation_.is_busy() || other_.is_busy() || difference_.is_busy(); }
  // May be a little behind. Null until there is one.
  const Explanation* explanation() const { return explanation_.result(); }
  std::optional<std::string> error() const;
  // Where the largest error is in the current tensor, or in its view if that is what is compared.
  std::optional<Index> worst_place() const;

  // Of the wrong cells' pattern, unless the picture has its cells in other places.
  std::span<const Slab> outlines(const Viewer& viewer) const;

  const std::optional<Pictures>& pictures() const { return pictures_; }
  // What figures, searches and exports are about: the one picture on screen, or of several the current tensor's.
  Side subject() const;
  // Null until a comparison has made it.
  const LazyTensor* tensor_of(Side side, const Viewer& viewer) const;
  // Empty unless there is a comparison.
  std::string label_of(Side side) const;
  PictureFeed& other_feed() { return other_; }
  PictureFeed& difference_feed() { return difference_; }
  const std::optional<Coloring>& difference_coloring() const { return difference_coloring_; }

  Shown shown = Shown::all;
  bool undoes_rearrangement = true;

 private:
  struct Pair {
    bool operator==(const Pair&) const = default;

    LazyTensor a;
    LazyTensor b;
    bool needs_verdict;
  };

  void forget_pictures();
  void make_pictures(const Viewer& viewer);

  TensorCache& cache_;
  std::optional<Counterpart> counterpart_;
  Latest<Pair, Explanation> explanation_;
  uint64_t scene_ = 0;
  std::optional<std::tuple<Pair, LazyTensor, bool, bool>> made_from_;
  std::optional<Pictures> pictures_;
  PictureFeed other_;
  PictureFeed difference_;
  std::optional<Coloring> difference_coloring_;
};

}  // namespace tensorloupe
