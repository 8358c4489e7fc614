#include "core/viewing/viewer.h"

#include <algorithm>

namespace tensorloupe {

bool Viewer::is_later_step(const TensorHandle& tensor) const {
  return tensor && tensor_ && tensor.document != tensor_.document && tensor.document->lineage() == lineage_ &&
         tensor.name() == tensor_.name() && tensor.state().view == view_;
}

void Viewer::follow(const TensorHandle& tensor) {
  if (tensor == tensor_ && (!tensor || tensor.state().view == view_)) return;
  if (is_later_step(tensor)) {
    tensor_ = tensor;
    // A running program's colours follow its values.
    if (tensor.document->file().format == "live") return release_range();
    // The range of a step that is all NaN or all zero is not worth keeping.
    const auto* spread = feed_.element_spread();
    if (hold_ == Hold::none && spread != nullptr && spread->result.statistics.deviation > 0) {
      set_hold(Hold::held);
      is_held_by_steps_ = true;
    }
    return;
  }
  release_range();
  tensor_ = tensor;
  lineage_ = tensor ? tensor.document->lineage() : 0;
  view_ = tensor ? tensor.state().view : View(Shape{0});
  axes_ = AxisChoice::usual(view_.shape());
  plane_ = Plane(view_.shape(), axes_);
  selection.reset();
  if (hold_ == Hold::none) coloring_.reset();
  begin_scene();
}

const LazyTensor& Viewer::drawn() const {
  const LazyTensor& shown = tensor_.state().shown;
  // The kernels take magnitudes as they go.
  if (!is_complex(shown.dtype) || display_.part == ComplexPart::magnitude) return shown;
  if (const std::pair wanted(shown, display_.part); drawn_from_ != wanted) {
    drawn_ = lazy_part(shown, display_.part);
    drawn_from_ = wanted;
  }
  return drawn_;
}

void Viewer::begin_scene() {
  drawn_from_.reset();
  drawn_ = {};
  ++scene_;
  feed_.reset();
  norms_.reset();
  camera.set_plane(plane_);
}

void Viewer::set_axes(const AxisChoice& axes) {
  const bool only_scrubs =
      axes.row_axis == axes_.row_axis && axes.column_axis == axes_.column_axis && axes.tiled == axes_.tiled;
  axes_ = axes;
  plane_ = Plane(view_.shape(), axes_);
  selection.reset();
  if (!only_scrubs) begin_scene();
}

// As on the way back from a step that has blown up.
bool Viewer::is_too_faint() const {
  constexpr double kFaintest = 1.0 / 30;
  const auto* spread = feed_.element_spread();
  if (spread == nullptr || spread->key.first != drawn() || spread->result.statistics.deviation == 0) return false;
  const Statistics& statistics = spread->result.statistics;
  return statistics.max.value() - statistics.min.value() < kFaintest * (coloring_->scale.high - coloring_->scale.low);
}

void Viewer::unsort() {
  sorts_rows = sorts_columns = false;
  plane_ = plane_.sorted(nullptr, nullptr);
}

void Viewer::update_norms(Clock::time_point deadline) {
  const Plane unsorted = plane_.sorted(nullptr, nullptr);
  if (wants_norms || sorts_rows || sorts_columns) {
    const LazyTensor lazy = sorts_rows || sorts_columns ? drawn() : profiled.value_or(drawn());
    norms_.request({lazy, unsorted}, [&cache = cache_, lazy, unsorted] {
      const Tensor tensor = cache.open(lazy);
      return std::array{LineNorms(tensor, unsorted, true), LineNorms(tensor, unsorted, false)};
    });
    norms_.poll(deadline);
  } else {
    norms_.reset();
  }
  const auto order = [&](bool sorts, int side) {
    return sorts && norms() != nullptr ? norms()->at(side).order : nullptr;
  };
  const Plane sorted = unsorted.sorted(order(sorts_rows, 0), order(sorts_columns, 1));
  // A box of indices is no rectangle in another order.
  if (std::exchange(plane_, sorted) != sorted && selection && !selection->is_one_element()) {
    const auto [first, last] = plane_.corners_of(*selection);
    selection = plane_.box_around(first, last);
  }
}

void Viewer::update(Clock::time_point deadline) {
  if (!tensor_ || plane_.rows() == 0) return;
  update_norms(deadline);
  feed_.update(drawn(), plane_, camera, display_, hold_ == Hold::none, deadline);
  if (hold_ == Hold::held && is_held_by_steps_ && is_too_faint()) hold_ = Hold::none;
  if (hold_ != Hold::none) return;
  if (const std::optional<Coloring> first = feed_.first_coloring(display_)) coloring_ = first;
  if (const std::optional<Coloring> fitted = feed_.coloring(camera, display_)) coloring_ = fitted;
  if (refit_from_ && feed_.coloring_is_past(*refit_from_)) set_hold(Hold::held);
}

std::optional<Coloring> Viewer::element_coloring() const {
  const auto* spread = feed_.element_spread();
  if (hold_ != Hold::none || spread == nullptr) return coloring_;
  return choose_coloring(display_, spread->result, spread->result, 0);
}

void Viewer::hold_once_refitted(const LazyTensor& old) {
  if (!refit_from_) refit_from_ = old;
}

void Viewer::go_to_line(int axis, int64_t line, double line_pixels) {
  Index first(view_.shape().size());
  first.at(axis) = line;
  go_to(first, line_pixels);
  Index last = view_.shape();
  for (int64_t& size : last) --size;
  last[axis] = line;
  selection = Selection{first, last};
  if (plane_.has_tiles()) return;
  const PlanePoint point = plane_.point_of(first);
  if (axis == axes_.row_axis) camera.look_at_line(true, point.row, line_pixels);
  if (axis == axes_.column_axis) camera.look_at_line(false, point.column, line_pixels);
  if (axis != axes_.row_axis && axis != axes_.column_axis) camera.fit();
}

void Viewer::go_to(const Index& index, double cell_pixels) {
  check_index(index, view_.shape());
  AxisChoice scrubbed = axes_;
  for (int axis = 0; axis < std::ssize(index); ++axis) {
    if (axis != axes_.row_axis && axis != axes_.column_axis) scrubbed.scrub[axis] = index[axis];
  }
  if (scrubbed != axes_) set_axes(scrubbed);
  selection = Selection{index, index};
  camera.look_at(plane_.point_of(index), cell_pixels);
}

View Viewer::target() const { return selection && targets_selection() ? selection->narrow(view_) : view_; }

void Viewer::set_hold(Hold hold) {
  hold_ = coloring_ ? hold : Hold::none;
  is_held_by_steps_ = false;
  refit_from_.reset();
  // What is noise in this tensor need not be in the next.
  if (hold_ == Hold::locked) coloring_->scale.quiet = 0;
}

void Viewer::set_display(const DisplaySettings& display) {
  const bool recolors = display.colormap != display_.colormap || display.dark_background != display_.dark_background;
  display_ = display;
  if (!recolors || hold_ == Hold::none || !coloring_) {
    hold_ = Hold::none;
    return;
  }
  ColorScale& scale = coloring_->scale;
  const bool is_signed = scale.low < 0 && scale.high > 0;
  coloring_->colormap = &choose_colormap(display, is_signed);
  scale.centred = is_signed && coloring_->colormap->diverging;
}

}  // namespace tensorloupe
