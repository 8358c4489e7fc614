#pragma once

#include "core/picture/line_norms.h"
#include "core/viewing/picture_feed.h"
#include "core/viewing/view_state.h"

namespace tensorloupe {

// A pane's view state, and the pictures that follow from it.
class Viewer {
 public:
  Viewer(TensorCache& cache, TaskQueue& picture_queue, TaskQueue& statistics_queue)
      : cache_(cache), feed_(cache, picture_queue, statistics_queue), norms_(picture_queue) {}

  const ViewState& state() const { return state_; }
  void restore(ViewState state);
  // Through the view that its document has for it, unless `keeps_view` and ours fits. The same tensor at another step
  // keeps the camera and colours.
  void show(const TensorHandle& tensor, bool keeps_view = false);
  // After a change to its document. If the tensor has gone, a neighbour takes its place.
  void catch_up(bool has_focus);
  // Call once a frame, after the camera has moved.
  void update(Clock::time_point deadline);

  const TensorHandle& tensor() const { return state_.tensor; }
  // Its document's, but with this pane's view.
  const TensorState& tensor_state() const;
  // The tensor through its view and, if it is complex, the chosen part of it.
  const LazyTensor& drawn() const;
  // Changes whenever positions in the picture come to mean other elements.
  uint64_t scene() const { return scene_; }
  const AxisChoice& axes() const { return state_.axes; }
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
    return targets_selection() ? selection()->narrow(all) : all;
  }
  bool targets_selection() const { return selection() && !selection()->is_one_element(); }

  // Empty until the values have been surveyed.
  const std::optional<Coloring>& coloring() const { return shared_ && state_.coloring ? shared_ : state_.coloring; }
  // In place of its own, while its range is linked with others'.
  void share_coloring(const std::optional<Coloring>& coloring) { shared_ = coloring; }
  // Held or shared, rather than fitted to these values.
  bool has_fixed_coloring() const { return coloring() && (state_.hold != Hold::none || shared_); }
  // For single elements, however far the heatmap is zoomed out.
  std::optional<Coloring> element_coloring() const;
  using Hold = ViewState::Hold;
  Hold hold() const { return state_.hold; }
  void set_hold(Hold hold);
  void release_range() { set_hold(state_.hold == Hold::locked ? Hold::locked : Hold::none); }
  // Holds the first colours that are fitted to values other than `old`.
  void hold_once_refitted(const LazyTensor& old);
  const DisplaySettings& display() const { return state_.display; }
  // Releases any hold, unless only the colour map changes.
  void set_display(const DisplaySettings& display);

  Camera& camera() { return state_.camera; }
  const Camera& camera() const { return state_.camera; }
  std::optional<Selection>& selection() { return state_.selection; }
  const std::optional<Selection>& selection() const { return state_.selection; }
  bool& sorts(bool rows) { return state_.sorts.at(rows ? 0 : 1); }
  bool sorts(bool rows) const { return state_.sorts.at(rows ? 0 : 1); }
  bool is_sorted() const { return sorts(true) || sorts(false); }

  bool wants_norms = false;
  std::optional<LazyTensor> profiled;  // Whose norms they are, if not the drawn tensor's. Sorting goes by that alone.

 private:
  void begin_scene();
  bool is_later_step(const TensorHandle& tensor) const;
  void take_tensor(const TensorHandle& tensor);
  bool is_too_faint() const;
  void update_norms(Clock::time_point deadline);

  TensorCache& cache_;
  ViewState state_{.view = View(Shape{0})};
  size_t place_ = 0;  // Of the tensor in its document, when last seen.
  uint64_t lineage_ = 0;
  Plane plane_;
  uint64_t scene_ = 0;
  PictureFeed feed_;
  Latest<std::pair<LazyTensor, Plane>, std::array<LineNorms, 2>> norms_;
  std::optional<Coloring> shared_;
  bool is_held_by_steps_ = false;
  std::optional<LazyTensor> refit_from_;
  // Kept, because a phase is computed, and each new storage would be computed anew.
  mutable std::optional<std::pair<LazyTensor, ComplexPart>> drawn_from_;
  mutable LazyTensor drawn_;
  mutable TensorState own_state_;
};

}  // namespace tensorloupe
