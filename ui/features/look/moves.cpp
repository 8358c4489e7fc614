#include "ui/features/look/moves.h"

#include <algorithm>

#include "core/base/text.h"
#include "ui/features/look/look.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {
namespace {

std::optional<Index> locate(const Tensor& tensor, Destination destination, int64_t from) {
  if (destination == Destination::next_nan) return find_element(tensor, {Search::For::nan, {}, from});
  if (destination == Destination::next_infinity) return find_element(tensor, {Search::For::infinity, {}, from});
  const Statistics statistics = compute_statistics(tensor);
  if (statistics.finite() == 0) return std::nullopt;
  return find_element(tensor,
                      {Search::For::value, destination == Destination::least ? statistics.min : statistics.max, from});
}

}  // namespace

void transpose_view(Session& session) {
  const AxisChoice axes = session.viewer().axes();
  change_view(session, [&](View& view) { view.swap_axes(axes.row_axis, axes.column_axis); }, "Transpose");
  session.viewer().set_axes(axes);
}

void flip_view(Session& session, bool rows) {
  const AxisChoice axes = session.viewer().axes();
  change_view(
      session, [&](View& view) { view.flip(rows ? axes.row_axis : axes.column_axis); },
      rows ? "Flip rows" : "Flip columns");
  session.viewer().set_axes(axes);
}

void slice_to_selection(Session& session) {
  const View target = session.viewer().target();
  AxisChoice axes = session.viewer().axes();
  std::ranges::fill(axes.scrub, 0);
  change_view(session, [&](View& view) { view = target; }, "Slice to " + shape_text(target.shape()));
  session.viewer().set_axes(axes);
}

void select_shown(Session& session) {
  const Plane& plane = session.viewer().plane();
  session.viewer().selection() = plane.box_around({0, 0}, {plane.rows() - 1, plane.columns() - 1});
}

void go_to(Session& session, Destination destination) {
  const LazyTensor shown = values_on_screen(session);
  const std::optional<Selection>& selection = session.viewer().selection();
  const int64_t from = selection && selection->is_one_element() ? ravel(selection->first, shown.layout.shape) + 1 : 0;
  session.jobs.start("Searching", [&session, &cache = session.cache, shown, destination, from]() -> Jobs::Sequel {
    return [&session, shown, destination, index = locate(cache.open(shown), destination, from)] {
      const TensorHandle& now = session.viewer().tensor();
      if (!now || values_on_screen(session) != shown) return;
      if (index) {
        go_to(session, *index);
      } else {
        session.jobs.notify(fmt("This view has no {}.", destination == Destination::next_nan        ? "NaN"
                                                        : destination == Destination::next_infinity ? "infinity"
                                                                                                    : "finite value"));
      }
    };
  });
}

void zoom_to_values(Session& session) {
  Viewer& viewer = session.viewer();
  const AxisCamera& x = viewer.camera().x();
  const AxisCamera& y = viewer.camera().y();
  PlanePoint point{y.nearest_element(y.pixels / 2), x.nearest_element(x.pixels / 2)};
  if (viewer.selection()) point = viewer.plane().point_of(viewer.selection()->first);
  if (session.frame.hovered) point = viewer.plane().point_of(*session.frame.hovered);
  viewer.camera().look_at(point, readable_cell_pixels());
}

void step_scrub(Session& session, int direction) {
  AxisChoice axes = session.viewer().axes();
  const Shape shape = session.viewer().tensor().state().view.shape();
  if (axes.tiled) return;
  Shape slices = shape;
  for (const int shown : {axes.row_axis, axes.column_axis}) {
    if (shown >= 0) std::tie(slices[shown], axes.scrub[shown]) = std::pair(1, 0);
  }
  axes.scrub =
      unravel(std::clamp<int64_t>(ravel(axes.scrub, slices) + direction, 0, element_count(slices) - 1), slices);
  session.viewer().set_axes(axes);
}

void show_counterpart(Session& session) {
  const TensorHandle current = session.workspace.current();
  session.workspace.select(
      {current.document, current.document->counterpart(current.index()).value_or(current.index())});
}

void step_tensor(Session& session, int direction) {
  TensorHandle next = session.workspace.current();
  do {
    next = {next.document, next.index() + direction};  // Past either end, the handle is empty.
  } while (next && !matches_filter(next.name(), session.filter));
  if (next) session.workspace.select(next);
}

void go_to_next_note(Session& session) {
  const TensorHandle current = session.workspace.current();
  const std::optional<Selection>& selection = session.viewer().selection();
  const std::span<const CellNote> notes = current.document->notes();
  const auto here = std::ranges::find_if(notes, [&](const CellNote& note) {
    return note.tensor == current.id && selection && current.state().view.index_in_view(note.cell) == selection->first;
  });
  for (size_t tried = 0, first = here == notes.end() ? 0 : here - notes.begin() + 1; tried < notes.size(); ++tried) {
    const CellNote& note = notes[(first + tried) % notes.size()];
    const TensorHandle tensor{current.document, current.document->place_of(note.tensor)};
    if (!tensor) continue;
    tensor.state().view.index_in_view(note.cell) ? session.workspace.select(tensor) : show_whole(session, tensor);
    if (const std::optional<Index> index = tensor.state().view.index_in_view(note.cell)) return go_to(session, *index);
  }
}

}  // namespace tensorloupe::ui
