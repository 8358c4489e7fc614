#include "core/viewing/viewer.h"

#include <algorithm>

#include "core/formats/format_table.h"

namespace tensorloupe {

bool Viewer::is_later_step(const TensorHandle& tensor) const {
  return tensor && state_.tensor && tensor.document != state_.tensor.document &&
         tensor.document->lineage() == lineage_ && tensor.name() == state_.tensor.name();
}

void Viewer::take_tensor(const TensorHandle& tensor) {
  state_.tensor = tensor;
  place_ = tensor.index();
  lineage_ = tensor ? tensor.document->lineage() : 0;
}

void Viewer::restore(ViewState state) {
  state_ = std::move(state);
  take_tensor(state_.tensor);
  const Camera::Pose pose = state_.camera.pose();
  plane_ = Plane(state_.view.shape(), state_.axes);
  begin_scene();
  state_.camera.set_pose(pose);
}

void Viewer::catch_up(bool has_focus) {
  const std::shared_ptr<Document> document = state_.tensor.document;
  if (state_.tensor || !document) return show(state_.tensor, !has_focus);
  show({document, std::min(place_, document->file().tensors.size() - 1)});
}

const TensorState& Viewer::tensor_state() const {
  const TensorState& stored = state_.tensor.state();
  if (stored.view == state_.view) return stored;
  if (own_state_.whole != stored.whole || own_state_.view != state_.view)
    own_state_ = {stored.whole, state_.view, apply_view(stored.whole, state_.view)};
  return own_state_;
}

void Viewer::show(const TensorHandle& tensor, bool keeps_view) {
  const View view = !tensor ? View(Shape{0})
                    : keeps_view && tensor.state().whole.layout.shape == state_.view.source_shape()
                        ? state_.view
                        : tensor.state().view;
  if (tensor == state_.tensor && view == state_.view) return take_tensor(tensor);
  if (is_later_step(tensor) && view == state_.view) {
    take_tensor(tensor);
    // A running program's colours follow its values.
    if (format_of(tensor.document->file()).is(Format::kKeepsChanging)) return release_range();
    // The range of a step that is all NaN or all zero is not worth keeping.
    const auto* spread = feed_.element_spread();
    if (state_.hold == Hold::none && spread != nullptr && spread->result.statistics.deviation > 0) {
      set_hold(Hold::held);
      is_held_by_steps_ = true;
    }
    return;
  }
  release_range();
  take_tensor(tensor);
  state_.view = view;
  state_.axes = AxisChoice::usual(state_.view.shape());
  plane_ = Plane(state_.view.shape(), state_.axes);
  state_.selection.reset();
  if (state_.hold == Hold::none) state_.coloring.reset();
  begin_scene();
}

const LazyTensor& Viewer::drawn() const {
  const LazyTensor& shown = tensor_state().shown;
  // The kernels take magnitudes as they go.
  if (!is_complex(shown.dtype) || state_.display.part == ComplexPart::magnitude) return shown;
  if (const std::pair wanted(shown, state_.display.part); drawn_from_ != wanted) {
    drawn_ = lazy_part(shown, state_.display.part);
    drawn_from_ = wanted;
  }
  return drawn_;
}

void Viewer::begin_scene() {
  drawn_from_.reset();
  drawn_ = {};
  own_state_ = {};
  static uint64_t last_scene = 0;  // Over all panes, since panels follow whichever has the focus.
  scene_ = ++last_scene;
  feed_.reset();
  norms_.reset();
  state_.camera.set_plane(plane_);
}

void Viewer::set_axes(const AxisChoice& axes) {
  const bool only_scrubs = axes.row_axis == state_.axes.row_axis && axes.column_axis == state_.axes.column_axis &&
                           axes.tiled == state_.axes.tiled;
  state_.axes = axes;
  plane_ = Plane(state_.view.shape(), state_.axes);
  state_.selection.reset();
  if (!only_scrubs) begin_scene();
}

// As on the way back from a step that has blown up.
bool Viewer::is_too_faint() const {
  constexpr double kFaintest = 1.0 / 30;
  const auto* spread = feed_.element_spread();
  if (spread == nullptr || spread->key.first != drawn() || spread->result.statistics.deviation == 0) return false;
  const Statistics& statistics = spread->result.statistics;
  return statistics.max.value() - statistics.min.value() <
         kFaintest * (state_.coloring->scale.high - state_.coloring->scale.low);
}

void Viewer::unsort() {
  state_.sorts = {};
  plane_ = plane_.sorted(nullptr, nullptr);
}

void Viewer::update_norms(Clock::time_point deadline) {
  const Plane unsorted = plane_.sorted(nullptr, nullptr);
  if (wants_norms || is_sorted()) {
    const LazyTensor lazy = is_sorted() ? drawn() : profiled.value_or(drawn());
    norms_.request({lazy, unsorted}, [&cache = cache_, lazy, unsorted] {
      const Tensor tensor = cache.open(lazy);
      return std::array{LineNorms(tensor, unsorted, true), LineNorms(tensor, unsorted, false)};
    });
    norms_.poll(deadline);
  } else {
    norms_.reset();
  }
  const auto order = [&](bool is_wanted, int side) {
    return is_wanted && norms() != nullptr ? norms()->at(side).order : nullptr;
  };
  const Plane sorted = unsorted.sorted(order(sorts(true), 0), order(sorts(false), 1));
  // A box of indices is no rectangle in another order.
  if (std::exchange(plane_, sorted) != sorted && state_.selection && !state_.selection->is_one_element()) {
    const auto [first, last] = plane_.corners_of(*state_.selection);
    state_.selection = plane_.box_around(first, last);
  }
}

void Viewer::update(Clock::time_point deadline) {
  if (!state_.tensor || plane_.rows() == 0) return;
  update_norms(deadline);
  feed_.update(drawn(), plane_, state_.camera, state_.display, state_.hold == Hold::none, deadline);
  if (state_.hold == Hold::held && is_held_by_steps_ && is_too_faint()) state_.hold = Hold::none;
  if (state_.hold != Hold::none) return;
  if (const std::optional<Coloring> first = feed_.first_coloring(state_.display)) state_.coloring = first;
  if (const std::optional<Coloring> fitted = feed_.coloring(state_.camera, state_.display)) state_.coloring = fitted;
  if (refit_from_ && feed_.coloring_is_past(*refit_from_)) set_hold(Hold::held);
}

std::optional<Coloring> Viewer::element_coloring() const {
  const auto* spread = feed_.element_spread();
  if (has_fixed_coloring() || spread == nullptr) return coloring();
  return choose_coloring(state_.display, spread->result, spread->result, 0);
}

void Viewer::hold_once_refitted(const LazyTensor& old) {
  if (!refit_from_) refit_from_ = old;
}

void Viewer::go_to_line(int axis, int64_t line, double line_pixels) {
  Index first(state_.view.shape().size());
  first.at(axis) = line;
  go_to(first, line_pixels);
  Index last = state_.view.shape();
  for (int64_t& size : last) --size;
  last[axis] = line;
  state_.selection = Selection{first, last};
  if (plane_.has_tiles()) return;
  const PlanePoint point = plane_.point_of(first);
  if (axis == state_.axes.row_axis) state_.camera.look_at_line(true, point.row, line_pixels);
  if (axis == state_.axes.column_axis) state_.camera.look_at_line(false, point.column, line_pixels);
  if (axis != state_.axes.row_axis && axis != state_.axes.column_axis) state_.camera.fit();
}

void Viewer::go_to(const Index& index, double cell_pixels) {
  check_index(index, state_.view.shape());
  AxisChoice scrubbed = state_.axes;
  for (int axis = 0; axis < std::ssize(index); ++axis) {
    if (axis != state_.axes.row_axis && axis != state_.axes.column_axis) scrubbed.scrub[axis] = index[axis];
  }
  if (scrubbed != state_.axes) set_axes(scrubbed);
  state_.selection = Selection{index, index};
  state_.camera.look_at(plane_.point_of(index), cell_pixels);
}

View Viewer::target() const {
  return state_.selection && targets_selection() ? state_.selection->narrow(state_.view) : state_.view;
}

void Viewer::set_hold(Hold hold) {
  state_.hold = state_.coloring ? hold : Hold::none;
  is_held_by_steps_ = false;
  refit_from_.reset();
  // What is noise in this tensor need not be in the next.
  if (state_.hold == Hold::locked) state_.coloring->scale.quiet = 0;
}

void Viewer::set_display(const DisplaySettings& display) {
  const bool recolors =
      display.colormap != state_.display.colormap || display.dark_background != state_.display.dark_background;
  state_.display = display;
  if (!recolors || state_.hold == Hold::none || !state_.coloring) {
    state_.hold = Hold::none;
    return;
  }
  ColorScale& scale = state_.coloring->scale;
  const bool is_signed = scale.low < 0 && scale.high > 0;
  state_.coloring->colormap = &choose_colormap(display, is_signed);
  scale.centred = is_signed && state_.coloring->colormap->diverging;
}

}  // namespace tensorloupe
