#pragma once

#include "core/document/workspace.h"
#include "core/picture/line_norms.h"
#include "core/viewing/picture_feed.h"

namespace tensorloupe {

// How the current tensor is being looked at: axes, camera, selection and colours.
class Viewer {
 public:
  Viewer(TensorCache& cache, TaskQueue& picture_queue, TaskQueue& statistics_queue)
      : cache_(cache), feed_(cache, picture_queue, statistics_queue), norms_(picture_queue) {}

  // Call whenever the tensor or its view may have changed. The same tensor at another step keeps the camera and
  // colours.
  void follow(const TensorHandle& tensor);
  // Call once a frame, after the camera has moved.
  void update(Clock::time_point deadline);

  const TensorHandle& tensor() const { return tensor_; }
  // The tensor through its view and, if it is complex, the chosen part of it.
  const LazyTensor& drawn() const;
  // Changes whenever positions in the picture come to mean other elements.
  uint64_t scene() const { return scene_; }
  const AxisChoice& axes() const { return axes_; }
  void set_axes(const AxisChoice& axes);
  const Plane& plane() const { return plane_; }
  PictureFeed& feed() { return feed_; }

  // Scrubs to the element, selects it, and zooms in until cells are `cell_pixels` wide.
  void go_to(const Index& index, double cell_pixels);
  // Selects one index of an axis, and zooms in until it is `line_pixels` thick.
  void go_to_line(int axis, int64_t line, double line_pixels);

  void unsort();

  // Rows, then columns. Null until they are there, and unless they are wanted or sorted by.
  const std::array<LineNorms, 2>* norms() const { return norms_.result(); }
  bool is_busy() const { return feed_.is_busy() || norms_.is_busy(); }

  // What statistics, re-initializing and saving apply to: the selection if it has several elements, else the view.
  View target() const;
  // The same, as a view of what is drawn.
  View target_in_view() const {
    const View all(drawn().layout.shape);
    return targets_selection() ? selection->narrow(all) : all;
  }
  bool targets_selection() const { return selection && !selection->is_one_element(); }

  // Empty until the values have been surveyed.
  const std::optional<Coloring>& coloring() const { return coloring_; }
  // For single elements, however far the heatmap is zoomed out.
  std::optional<Coloring> element_coloring() const;
  // Held colours stay put while the values change, so that the change shows. A lock also outlasts a change of view or
  // tensor.
  enum class Hold : uint8_t { none, held, locked };
  Hold hold() const { return hold_; }
  void set_hold(Hold hold);
  void release_range() { set_hold(hold_ == Hold::locked ? Hold::locked : Hold::none); }
  // Holds the first colours that are fitted to values other than `old`.
  void hold_once_refitted(const LazyTensor& old);
  const DisplaySettings& display() const { return display_; }
  // Releases any hold, unless only the colour map changes.
  void set_display(const DisplaySettings& display);

  Camera camera;
  std::optional<Selection> selection;
  bool wants_norms = false;
  std::optional<LazyTensor> profiled;  // Whose norms they are, if not the drawn tensor's. Sorting goes by that alone.
  bool sorts_rows = false;
  bool sorts_columns = false;

 private:
  void begin_scene();
  bool is_later_step(const TensorHandle& tensor) const;
  bool is_too_faint() const;
  void update_norms(Clock::time_point deadline);

  TensorCache& cache_;
  TensorHandle tensor_;
  uint64_t lineage_ = 0;
  View view_;
  AxisChoice axes_;
  Plane plane_;
  uint64_t scene_ = 0;
  PictureFeed feed_;
  Latest<std::pair<LazyTensor, Plane>, std::array<LineNorms, 2>> norms_;
  DisplaySettings display_;
  std::optional<Coloring> coloring_;
  Hold hold_ = Hold::none;
  bool is_held_by_steps_ = false;
  std::optional<LazyTensor> refit_from_;
  // Kept, because a phase is computed, and each new storage would be computed anew.
  mutable std::optional<std::pair<LazyTensor, ComplexPart>> drawn_from_;
  mutable LazyTensor drawn_;
};

}  // namespace tensorloupe
