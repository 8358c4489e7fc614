#include <algorithm>

#include "core/tensor/block_types.h"
#include "ui/actions.h"
#include "ui/gl/heatmap_layer.h"
#include "ui/heatmap/digits.h"
#include "ui/heatmap/head_borders.h"
#include "ui/heatmap/line_plot.h"
#include "ui/heatmap/mouse.h"
#include "ui/heatmap/overlays.h"
#include "ui/heatmap/pane_layout.h"
#include "ui/heatmap/readout.h"
#include "ui/kit/widgets.h"
#include "ui/panels/live.h"
#include "ui/panels/panels.h"

namespace tensorloupe::ui {
namespace {

// The parts that remember positions in the picture, and so start afresh with each scene.
struct SceneParts {
  explicit SceneParts(Session& session)
      : scene(session.viewer.scene()),
        digits{CellDigits(session.picture_queue), CellDigits(session.picture_queue), CellDigits(session.picture_queue)},
        readout(session.picture_queue),
        line_plot(session.picture_queue) {}

  uint64_t scene;
  std::array<HeatmapMouse, 3> mice;
  std::array<CellDigits, 3> digits;  // By Pane::Of.
  Readout readout;
  LinePlot line_plot;
};

struct Layers {
  explicit Layers(Route::Kind route) : overview(route), detail(route) {}

  HeatmapLayer overview;
  HeatmapLayer detail;
};

struct Hover {
  PlanePoint point;
  Pane::Of of;
};

const LazyTensor* tensor_in(const Session& session, Pane::Of of) {
  return session.diff_view.tensor_of(of, session.viewer);
}

// The blocks of whichever side has them go over all the pictures, since they explain the error.
void draw_blocks(const Session& session, const Canvas& canvas) {
  const LazyTensor* other = tensor_in(session, Pane::Of::other);
  const int64_t block = other != nullptr ? session.diff_view.counterpart()->block : 0;
  const bool follows_other = other != nullptr && (block > 0 || is_block_type(other->dtype));
  draw_block_borders(canvas, session.viewer, follows_other ? *other : session.viewer.drawn(), block);
}

std::string why_nothing_shows(const Session& session) {
  const TensorHandle& tensor = session.viewer.tensor();
  if (session.viewer.plane().rows() == 0)
    return fmt("Shape {} has no elements.", shape_text(tensor.state().view.shape()));
  const Damage* damage = tensor.state().whole.storage->damage();
  if (damage == nullptr || !damage->is_awaited) return "";
  const LiveSource* source = session.live.source_of(tensor.document);
  return source != nullptr ? source->why_empty(tensor.index) : "The program had not sent this tensor.";
}

void draw_failure(Session& session, const std::string& message, ImVec2 min, ImVec2 max) {
  const float width = std::min(dp(520), max.x - min.x);
  ImGui::SetCursorScreenPos({(min.x + max.x - width) / 2, std::floor(std::lerp(min.y, max.y, 0.35F))});
  ImGui::BeginChild("failure", {width, 0}, ImGuiChildFlags_AutoResizeY);
  wrapped_text(message, colors().error);
  log_text("failure", message);
  if (button("Try again", "Read the tensor again.")) session.viewer.feed().reset();
  const std::filesystem::path& path = session.viewer.tensor().document->path();
  if (!path.empty()) {
    ImGui::SameLine();
    if (button("Open the file again", "Edits stay in the document that has them."))
      session.workspace.open(path, session.viewer.tensor().document->file().opened_with);
  }
  ImGui::EndChild();
}

// Below the picture: what a pixel stands for, and whether the colours are held.
void draw_footer(Session& session, const Canvas& canvas, float top, const std::string& heads) {
  const Viewer& viewer = session.viewer;
  const int64_t rows = canvas.camera.y().bin_size();
  const int64_t columns = canvas.camera.x().bin_size();
  std::string text = rows * columns > 1 ? fmt("{}×{} elements per cell", rows, columns) : "";
  if (text.empty() && viewer.plane().has_tiles()) text = "Tiles run in index order, like text";
  const auto add = [&](const std::string& fact) { text += (text.empty() || fact.empty() ? "" : "  ·  ") + fact; };
  if (viewer.targets_selection()) text = fmt("Selected {}", viewer.target().text());
  for (const bool of_rows : {true, false}) {
    const char* lines = of_rows ? "rows" : "columns";
    if (viewer.plane().order(of_rows) != nullptr) {
      const std::string own = session.diff_view.label_of(Pane::Of::own);
      add(fmt("{} sorted by norm{}", lines, own.empty() ? "" : " in " + own));
    } else if ((of_rows ? viewer.sorts_rows : viewer.sorts_columns) && viewer.norms() != nullptr) {
      add(fmt("{} not sorted: {}", lines, viewer.plane().has_tiles() ? "scrub instead of tiling" : "too many"));
    }
  }
  add(heads);
  const float right = ImGui::GetWindowPos().x + ImGui::GetWindowWidth() - dp(12);
  const bool held = viewer.hold() != Viewer::Hold::none;
  const float room = right - canvas.min.x - (held ? dp(170) : 0);
  draw_text({canvas.min.x, top + ImGui::GetFrameHeight() / 2}, {0, 0.5F}, elided(text, room, Font::small_number),
            colors().faint, Font::small_number);
  log_text("footer", text);
  if (!held) return;
  ImGui::SetCursorScreenPos({right - dp(56), top});
  draw_text({right - dp(64), top + ImGui::GetFrameHeight() / 2}, {1, 0.5F},
            viewer.hold() == Viewer::Hold::held ? "Range held" : "Range locked", colors().warning, Font::small);
  action_button(session, "Refit range", "Refit", dp(56));
}

class HeatmapPanel final : public Panel {
 public:
  void draw(Session& session) override {
    Viewer& viewer = session.viewer;
    const ImVec2 min = ImGui::GetCursorScreenPos();
    const ImVec2 max = min + ImGui::GetContentRegionAvail() + dp(0, 6);
    if (const std::string text = why_nothing_shows(session); !text.empty()) {
      draw_text((min + max) / 2, {0.5F, 0.5F}, text, colors().faint, Font::label);
      log_text("empty", text);
      return;
    }
    if (!parts_ || parts_->scene != viewer.scene()) parts_ = std::make_unique<SceneParts>(session);
    if (!heads_) heads_.emplace(session.picture_queue);
    const std::vector<Pane> panes = panes_to_show(session);
    const bool is_alone = !session.diff_view.is_active();
    const bool is_vector = viewer.plane().rows() == 1 && viewer.plane().columns() > 1;
    const bool plots_line = session.preferences.show_line_plot && is_vector && is_alone;
    const bool has_room_for_profiles = max.y - min.y >= dp(60 + 2 * kProfileHeight);
    viewer.wants_norms =
        session.preferences.show_profiles && is_alone && viewer.plane().rows() > 1 && has_room_for_profiles;
    const float footer_top = max.y - ImGui::GetFrameHeight();
    const std::vector<PlacedPane> placed = place_panes(
        viewer, panes, min, {max.x, plots_line ? std::min(min.y + dp(120), footer_top) : footer_top - dp(2)},
        viewer.wants_norms ? dp(kProfileWidth, kProfileHeight) : ImVec2());

    const std::optional<Hover> hover = handle_mouse(session, panes, placed, plots_line ? footer_top : 0);
    // The profiles and the line plot lie beside the first picture, and so are of that.
    const LazyTensor* first_tensor = tensor_in(session, panes.front().of);
    viewer.profiled = first_tensor != nullptr ? std::optional(*first_tensor) : std::nullopt;
    viewer.update(session.frame.deadline);
    session.diff_view.update(viewer, session.frame.deadline);
    session.frame.busy = session.frame.busy || viewer.is_busy() || session.diff_view.is_busy();
    if (const std::optional<std::string> error = viewer.feed().error()) return draw_failure(session, *error, min, max);
    if (!session.route || !viewer.coloring() || !viewer.feed().overview()) return;

    for (size_t i = 0; i < panes.size(); ++i) draw_pane(session, panes[i], placed[i], hover);
    const Canvas& first = placed.front().canvas;
    const LazyTensor* probed = hover ? tensor_in(session, hover->of) : nullptr;
    parts_->readout.draw(session, first, probed != nullptr ? std::optional(hover->point) : std::nullopt, probed);
    if (plots_line && viewer.profiled)
      parts_->line_plot.draw(session, *viewer.profiled, panes.front().feed, first, first.max.y + dp(24),
                             footer_top - dp(8));
    const bool has_own_norms =
        panes.front().of == Pane::Of::own || (viewer.profiled && !viewer.sorts_rows && !viewer.sorts_columns);
    if (viewer.wants_norms && viewer.norms() != nullptr && has_own_norms) draw_profiles(first, viewer);
    draw_footer(session, first, footer_top, session.preferences.show_head_borders ? heads_->caption() : "");
  }

 private:
  static constexpr float kProfileWidth = 62;
  static constexpr float kProfileHeight = 46;

  static void draw_profiles(const Canvas& canvas, const Viewer& viewer) {
    const ImVec2 corner = canvas.content_max();
    draw_profile(canvas, viewer.plane(), viewer.norms()->front(), true, corner.x + dp(6), corner.x + dp(kProfileWidth));
    draw_profile(canvas, viewer.plane(), viewer.norms()->back(), false, corner.y + dp(6),
                 corner.y + dp(kProfileHeight));
  }

  // A vector's picture reaches down to `bottom`, over its line plot.
  std::optional<Hover> handle_mouse(Session& session, std::span<const Pane> panes, std::span<const PlacedPane> placed,
                                    float bottom) {
    const float left = ImGui::GetCursorScreenPos().x;
    std::optional<Hover> hover;
    for (size_t i = 0; i < panes.size(); ++i) {
      const Canvas& canvas = placed[i].canvas;
      const ImVec2 corner(placed[i].has_row_ruler ? left : canvas.min.x, canvas.min.y - dp(22));
      ImGui::SetCursorScreenPos(corner);
      ImGui::SetNextItemAllowOverlap();
      ImGui::PushID(static_cast<int>(i));
      ImGui::InvisibleButton(
          "heatmap", ImVec2(canvas.max.x, std::max(canvas.max.y, bottom)) - corner,
          ImGuiButtonFlags_MouseButtonLeft | ImGuiButtonFlags_MouseButtonRight | ImGuiButtonFlags_MouseButtonMiddle);
      ImGui::PopID();
      if (const auto point = parts_->mice.at(i).handle(session, canvas)) hover = {*point, panes[i].of};
    }
    return hover;
  }

  void draw_shades(Session& session, const Pane& pane, const Canvas& canvas) {
    const Viewer& viewer = session.viewer;
    std::optional<Layers>& layers = layers_.at(static_cast<size_t>(pane.of));
    const std::shared_ptr<const Grid> detail = pane.feed.detail();
    const GridKey visible{detail ? detail->key.tensor : LazyTensor(), viewer.plane(), viewer.display().summary,
                          canvas.camera.y().visible_bins(0), canvas.camera.x().visible_bins(0)};
    session.jobs.attempt([&] {
      if (!layers) layers.emplace(session.route->kind);
      if (!detail || !detail->key.covers(visible))
        layers->overview.draw(pane.feed.overview(), *pane.coloring, canvas.camera, canvas.min);
      if (detail) layers->detail.draw(detail, *pane.coloring, canvas.camera, canvas.min);
    });
  }

  void draw_pane(Session& session, const Pane& pane, const PlacedPane& placed, const std::optional<Hover>& hover) {
    const Viewer& viewer = session.viewer;
    const Canvas& canvas = placed.canvas;
    const std::string prefix = std::array{"", "other ", "difference "}.at(static_cast<size_t>(pane.of));
    draw_text({canvas.content_min().x, canvas.content_min().y - dp(24)}, {0, 1},
              elided(pane.title, canvas.max.x - canvas.content_min().x, Font::small), colors().text, Font::small);
    draw_rulers(canvas, viewer.plane(), placed.has_row_ruler);
    const LazyTensor* tensor = tensor_in(session, pane.of);
    if (tensor == nullptr || !pane.coloring || !pane.feed.overview()) return draw_borders(canvas, viewer.plane());
    const Coloring& coloring = *pane.coloring;
    draw_shades(session, pane, canvas);
    draw_unread(canvas, *pane.feed.overview());
    log_area(prefix + "canvas", canvas.min, canvas.max);
    log_area(prefix + "picture", canvas.content_min(), canvas.content_max());
    log_text(prefix + "range", fmt("{} {}", coloring.scale.low, coloring.scale.high));

    ImGui::PushClipRect(canvas.min - dp(3, 3), canvas.max + dp(3, 3), true);
    draw_borders(canvas, viewer.plane());
    if (session.preferences.show_block_borders) draw_blocks(session, canvas);
    if (session.preferences.show_head_borders) heads_->draw(session, canvas);
    parts_->digits.at(static_cast<size_t>(pane.of)).draw(session, canvas, *tensor, coloring);
    if (hover) draw_cell_outline(canvas, hover->point);
    if (const std::optional<Index>& linked = session.frame.linked;
        linked && linked->size() == viewer.axes().scrub.size())
      draw_cell_outline(canvas, viewer.plane().point_of(*linked));
    if (viewer.selection) draw_selection(canvas, viewer, *viewer.selection);
    ImGui::PopClipRect();

    if (session.preferences.show_landmarks)
      draw_landmarks(canvas, pane.feed.detail() ? *pane.feed.detail() : *pane.feed.overview(), coloring);
    if (!placed.has_color_bar) return;
    const auto* spread = pane.feed.element_spread();
    Canvas with_profile = canvas;
    with_profile.max.x += viewer.wants_norms ? dp(kProfileWidth) : 0;
    draw_color_bar(with_profile, coloring, spread != nullptr ? spread->result.statistics : Statistics());
  }

  std::array<std::optional<Layers>, 3> layers_;
  std::unique_ptr<SceneParts> parts_;
  std::optional<HeadBorders> heads_;
};

}  // namespace

std::unique_ptr<Panel> make_heatmap_panel() { return std::make_unique<HeatmapPanel>(); }

}  // namespace tensorloupe::ui
