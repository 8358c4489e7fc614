#include "ui/commands.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/tcnn/initialize.h"
#include "core/picture/still.h"
#include "core/store/edits.h"
#include "ui/dialogs/dialogs.h"
#include "ui/kit/theme.h"

namespace tensorloupe::ui {
namespace {

double readable_cell_pixels() { return dp(64) * ImGui::GetIO().DisplayFramebufferScale.x; }

// The rest of this frame must already see the change.
void refresh(Session& session) { session.viewer.follow(session.workspace.current()); }

std::optional<Index> locate(const Tensor& tensor, Destination destination, int64_t from) {
  if (destination == Destination::next_nan) return find_element(tensor, {Search::For::nan, {}, from});
  if (destination == Destination::next_infinity) return find_element(tensor, {Search::For::infinity, {}, from});
  const Statistics statistics = compute_statistics(tensor);
  if (statistics.finite() == 0) return std::nullopt;
  return find_element(tensor,
                      {Search::For::value, destination == Destination::least ? statistics.min : statistics.max, from});
}

// Asks about each modified document in turn, then calls `then`.
void settle_edits(Session& session, std::vector<std::shared_ptr<Document>> documents,
                  const std::function<void()>& then) {
  std::erase_if(documents, [](const auto& document) { return !document->is_modified(); });
  if (documents.empty()) {
    then();
    return;
  }
  const std::shared_ptr<Document> document = documents.back();
  // A saved document is looked at again, since it may have been edited during the save.
  session.next_dialog = make_unsaved_dialog(document, [&session, documents, then](bool saved) {
    settle_edits(session, {documents.begin(), documents.end() - (saved ? 0 : 1)}, then);
  });
}

}  // namespace

LazyTensor subject_on_screen(const Session& session) {
  const LazyTensor* tensor = session.diff_view.tensor_of(session.diff_view.subject(), session.viewer);
  if (tensor == nullptr) fail("The comparison is not ready yet.");
  return *tensor;
}

void change_view(Session& session, const std::function<void(View&)>& change, std::string label) {
  const TensorHandle& current = session.workspace.current();
  View view = current.state().view;
  change(view);
  current.document->set_view(current.index, view, std::move(label));
  refresh(session);
}

void transpose_view(Session& session) {
  const AxisChoice axes = session.viewer.axes();
  change_view(session, [&](View& view) { view.swap_axes(axes.row_axis, axes.column_axis); }, "Transpose");
  session.viewer.set_axes(axes);
}

void flip_view(Session& session, bool rows) {
  const AxisChoice axes = session.viewer.axes();
  change_view(
      session, [&](View& view) { view.flip(rows ? axes.row_axis : axes.column_axis); },
      rows ? "Flip rows" : "Flip columns");
  session.viewer.set_axes(axes);
}

void slice_to_selection(Session& session) {
  const View target = session.viewer.target();
  AxisChoice axes = session.viewer.axes();
  std::ranges::fill(axes.scrub, 0);
  change_view(session, [&](View& view) { view = target; }, "Slice to " + shape_text(target.shape()));
  session.viewer.set_axes(axes);
}

void reinitialize(Session& session, RangeAfter range, uint64_t gesture) {
  const InitSettings& init = session.init;
  const View target = session.viewer.target();
  std::string label = std::string(info(init.initializer.kind).name);
  if (is_random(init.initializer.kind)) label += fmt(", seed {}", init.seed);
  if (init.initializer.scale != 1) label += ", scale " + short_real(init.initializer.scale);
  if (!target.text().empty()) label += " in " + target.text();
  const auto change = [&](const LazyTensor& tensor) {
    Pcg32 generator(init.seed);
    return reinitialized(tensor, target, init.initializer, generator);
  };
  Viewer& viewer = session.viewer;
  const LazyTensor before = viewer.drawn();
  session.workspace.edit(change, std::move(label), gesture);
  if (range == RangeAfter::refit) viewer.release_range();
  if (viewer.hold() != Viewer::Hold::none) return;
  if (range == RangeAfter::hold) viewer.set_hold(Viewer::Hold::held);
  if (range == RangeAfter::refit_then_hold) viewer.hold_once_refitted(before);
}

void fill_target(Session& session, std::string_view text) {
  const View target = session.viewer.target();
  const Element value = parse_element(session.workspace.current().state().whole.dtype, text);
  session.workspace.edit([&](const LazyTensor& tensor) { return filled(tensor, target, value); },
                         fmt("Fill {}with {}", target.text().empty() ? "" : target.text() + " ", to_text(value)));
  session.viewer.release_range();
}

void reinitialize_network(Session& session) {
  const TensorFile& file = session.workspace.current().document->file();
  const std::vector<TensorEdit> edits = tcnn::trainer_initialization(file, session.init.seed);
  session.workspace.change(
      [&](Document& document) { document.edit(edits, fmt("Whole network, Trainer seed {}", session.init.seed)); });
  session.viewer.release_range();
  if (const std::string note = tcnn::stale_state_note(file); !note.empty()) session.jobs.notify(note);
}

void select_shown(Session& session) {
  const Plane& plane = session.viewer.plane();
  session.viewer.selection = plane.box_around({0, 0}, {plane.rows() - 1, plane.columns() - 1});
}

void set_element(Session& session, const Index& index, std::string_view text) {
  const TensorState& state = session.workspace.current().state();
  const Element element = parse_element(state.whole.dtype, text);
  session.workspace.edit([&](const LazyTensor& tensor) { return with_element(tensor, state.view, index, element); },
                         fmt("Set [{}] to {}", join(index, ", "), to_text(element)));
}

void step_history(Session& session, size_t steps_done) {
  session.workspace.travel_to(steps_done);
  session.viewer.release_range();
  refresh(session);
}

void go_to(Session& session, const Index& index) { session.viewer.go_to(index, readable_cell_pixels()); }

void go_to(Session& session, Destination destination) {
  const LazyTensor shown = subject_on_screen(session);
  const std::optional<Selection>& selection = session.viewer.selection;
  const int64_t from = selection && selection->is_one_element() ? ravel(selection->first, shown.layout.shape) + 1 : 0;
  session.jobs.start("Searching", [&session, &cache = session.cache, shown, destination, from]() -> Jobs::Sequel {
    return [&session, shown, destination, index = locate(cache.open(shown), destination, from)] {
      const TensorHandle& now = session.viewer.tensor();
      if (!now || subject_on_screen(session) != shown) return;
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
  Viewer& viewer = session.viewer;
  const AxisCamera& x = viewer.camera.x();
  const AxisCamera& y = viewer.camera.y();
  PlanePoint point{y.nearest_element(y.pixels / 2), x.nearest_element(x.pixels / 2)};
  if (viewer.selection) point = viewer.plane().point_of(viewer.selection->first);
  if (session.frame.hovered) point = viewer.plane().point_of(*session.frame.hovered);
  viewer.camera.look_at(point, readable_cell_pixels());
}

void step_tensor(Session& session, int direction) {
  TensorHandle next = session.workspace.current();
  do {
    next.index += direction;  // Past either end, the handle is empty.
  } while (next && !matches_filter(next.name(), session.filter));
  if (next) session.workspace.select(next);
  refresh(session);
}

void show_counterpart(Session& session) {
  const TensorHandle current = session.workspace.current();
  session.workspace.select({current.document, current.document->counterpart(current.index).value_or(current.index)});
  refresh(session);
}

void paste(Session& session) {
  const char* text = ImGui::GetClipboardText();
  session.workspace.paste(text == nullptr ? "" : text);
}

void step_scrub(Session& session, int direction) {
  AxisChoice axes = session.viewer.axes();
  const Shape shape = session.viewer.tensor().state().view.shape();
  if (axes.tiled) return;
  Shape slices = shape;
  for (const int shown : {axes.row_axis, axes.column_axis}) {
    if (shown >= 0) std::tie(slices[shown], axes.scrub[shown]) = std::pair(1, 0);
  }
  axes.scrub =
      unravel(std::clamp<int64_t>(ravel(axes.scrub, slices) + direction, 0, element_count(slices) - 1), slices);
  session.viewer.set_axes(axes);
}

void change_display(Session& session, const std::function<void(DisplaySettings&)>& change) {
  DisplaySettings display = session.viewer.display();
  change(display);
  session.viewer.set_display(display);
}

void save_document(Session& session, const std::shared_ptr<Document>& document, std::function<void()> then) {
  if (document->can_save_in_place() && !document->is_modified()) {
    then ? then() : session.jobs.notify("There are no edits to save. Save as can save a view.");
  } else if (document->can_save_in_place()) {
    session.workspace.save(document, document->path(), document->save_options(), std::move(then));
    const TensorHandle& current = session.workspace.current();
    if (current && !current.state().view.text().empty())
      session.jobs.notify("Save writes whole tensors. Save as can save the view.");
  } else {
    session.next_dialog = make_save_dialog(session, document, std::move(then));
  }
}

void export_figure(Session& session, const std::filesystem::path& path, PixelSize size, bool bare) {
  const Viewer& viewer = session.viewer;
  const TensorState& state = viewer.tensor().state();
  StillRequest request{viewer.tensor().name() + state.view.text(), {}, viewer.plane(), viewer.display()};
  if (is_complex(state.shown.dtype)) request.title += fmt(" ({})", info(viewer.display().part).name);

  const DiffView& diff_view = session.diff_view;
  if (diff_view.is_active()) request.title += fmt("  ·  {}", diff_view.label_of(diff_view.subject()));
  if (viewer.hold() != Viewer::Hold::none) request.coloring = viewer.coloring();
  if (diff_view.subject() == DiffView::Side::difference) {
    request.coloring = diff_view.difference_coloring();
    if (request.coloring) request.coloring->colormap = &choose_colormap({.dark_background = false}, true);
  }
  session.jobs.start("Exporting",
                     [&jobs = session.jobs, &cache = session.cache, shown = subject_on_screen(session), request, path,
                      size, bare]() mutable -> Jobs::Sequel {
                       request.tensor = cache.open(shown);
                       save_figure(request, size, bare, path);
                       return [&jobs, path] { jobs.notify("Exported " + printable(path.string())); };
                     });
}

void close_document(Session& session, const std::shared_ptr<Document>& document) {
  settle_edits(session, {document}, [&session, document] {
    session.workspace.close(document);
    refresh(session);
  });
}

void request_quit(Session& session) {
  if (!session.jobs.running().empty()) {
    // A save that is under way gets to finish; if it fails, the window stays to say so.
    session.jobs.start("Quitting", [&session, failures = session.jobs.failures()]() -> Jobs::Sequel {
      return [&session, failures] {
        if (session.jobs.failures() == failures) request_quit(session);
      };
    });
    return;
  }
  settle_edits(session, session.workspace.documents(), [&session] { session.quitting = true; });
}

}  // namespace tensorloupe::ui
