#include <algorithm>

#include "ui/actions.h"
#include "ui/gl/heatmap_layer.h"
#include "ui/heatmap/digits.h"
#include "ui/heatmap/line_plot.h"
#include "ui/heatmap/mouse.h"
#include "ui/heatmap/overlays.h"
#include "ui/heatmap/readout.h"
#include "ui/kit/widgets.h"
#include "ui/panels/panels.h"

namespace tensorloupe::ui {
namespace {

// The parts that remember positions in the picture, and so start afresh with each scene.
struct SceneParts {
  explicit SceneParts(Session& session)
      : scene(session.viewer.scene()), digits(session.urgent), readout(session.urgent), line_plot(session.urgent) {}

  uint64_t scene;
  HeatmapMouse mouse;
  CellDigits digits;
  Readout readout;
  LinePlot line_plot;
};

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
void draw_footer(Session& session, const Canvas& canvas, float top) {
  const Viewer& viewer = session.viewer;
  const int64_t rows = canvas.camera.y().bin_size();
  const int64_t columns = canvas.camera.x().bin_size();
  std::string text = rows * columns > 1 ? fmt("{}×{} elements per cell", rows, columns) : "";
  if (text.empty() && viewer.plane().has_tiles()) text = "Tiles run in index order, like text";
  if (viewer.targets_selection()) text = fmt("Selected {}", viewer.target().text());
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
  explicit HeatmapPanel(Route::Kind route) : overview_(route), detail_(route) {}

  void draw(Session& session) override {
    Viewer& viewer = session.viewer;
    const ImVec2 min = ImGui::GetCursorScreenPos();
    const ImVec2 max = min + ImGui::GetContentRegionAvail() + dp(0, 6);
    if (viewer.plane().rows() == 0) {
      const std::string text = fmt("Shape {} has no elements.", shape_text(viewer.tensor().state().view.shape()));
      draw_text((min + max) / 2, {0.5F, 0.5F}, text, colors().faint, Font::label);
      log_text("empty", text);
      return;
    }
    if (!parts_ || parts_->scene != viewer.scene()) parts_ = std::make_unique<SceneParts>(session);
    const float footer_top = max.y - ImGui::GetFrameHeight();
    const bool plots_line =
        session.preferences.show_line_plot && viewer.plane().rows() == 1 && viewer.plane().columns() > 1;
    const Canvas canvas =
        place_canvas(viewer, min, {max.x, plots_line ? std::min(min.y + dp(120), footer_top) : footer_top - dp(2)});

    ImGui::SetNextItemAllowOverlap();
    ImGui::InvisibleButton(
        "heatmap", {std::max(canvas.max.x - min.x, 1.0F), std::max(footer_top - min.y, 1.0F)},
        ImGuiButtonFlags_MouseButtonLeft | ImGuiButtonFlags_MouseButtonRight | ImGuiButtonFlags_MouseButtonMiddle);
    const std::optional<PlanePoint> hovered = parts_->mouse.handle(session, canvas);
    viewer.update(session.frame.deadline);
    session.frame.busy = session.frame.busy || viewer.feed().is_busy();

    const std::optional<Coloring>& coloring = viewer.coloring();
    if (const std::optional<std::string> error = viewer.feed().error()) {
      draw_failure(session, *error, min, max);
    } else if (coloring && viewer.feed().overview()) {
      draw_picture(session, canvas, *coloring, hovered);
      if (plots_line) parts_->line_plot.draw(session, canvas, canvas.max.y + dp(24), footer_top - dp(8));
      draw_footer(session, canvas, footer_top);
    }
  }

 private:
  static Canvas place_canvas(Viewer& viewer, ImVec2 min, ImVec2 max) {
    const float pixels_per_unit = ImGui::GetIO().DisplayFramebufferScale.x;
    const float ruler = std::max(text_size(std::to_string(viewer.plane().rows()), Font::small_number).x,
                                 dp(viewer.plane().has_tiles() ? 36 : 0));
    const auto whole = [](ImVec2 point) { return ImVec2(std::floor(point.x), std::floor(point.y)); };
    const ImVec2 from = whole(min + ImVec2(ruler + dp(8), dp(22)));
    const ImVec2 room = max - from - ImVec2(color_bar_width(viewer.coloring().value_or(Coloring()).scale), 0);
    const ImVec2 pixels = whole(ImVec2(std::max(room.x, 8.0F), std::max(room.y, 8.0F)) * pixels_per_unit);
    viewer.camera.set_frame(static_cast<int>(pixels.x), static_cast<int>(pixels.y), dp(180) * pixels_per_unit);
    return {viewer.camera, from, from + pixels / pixels_per_unit, pixels_per_unit};
  }

  void draw_picture(Session& session, const Canvas& canvas, const Coloring& coloring,
                    std::optional<PlanePoint> hovered) {
    Viewer& viewer = session.viewer;
    const std::shared_ptr<const Grid> overview = viewer.feed().overview();
    const std::shared_ptr<const Grid> detail = viewer.feed().detail();
    const GridKey visible{detail ? detail->key.tensor : LazyTensor(), viewer.plane(), viewer.display().summary,
                          canvas.camera.y().visible_bins(0), canvas.camera.x().visible_bins(0)};
    session.jobs.attempt([&] {
      if (!detail || !detail->key.covers(visible)) overview_.draw(overview, coloring, canvas.camera, canvas.min);
      if (detail) detail_.draw(detail, coloring, canvas.camera, canvas.min);
    });
    log_area("canvas", canvas.min, canvas.max);
    log_area("picture", canvas.content_min(), canvas.content_max());
    log_text("range", fmt("{} {}", coloring.scale.low, coloring.scale.high));

    ImGui::PushClipRect(canvas.min - dp(3, 3), canvas.max + dp(3, 3), true);
    draw_borders(canvas, viewer.plane());
    if (session.preferences.show_block_borders) draw_block_borders(canvas, viewer);
    parts_->digits.draw(session, canvas, coloring);

    parts_->readout.draw(session, canvas, hovered);
    if (viewer.selection) draw_selection(canvas, viewer, *viewer.selection);
    ImGui::PopClipRect();

    if (session.preferences.show_landmarks) draw_landmarks(canvas, detail ? *detail : *overview, coloring);
    draw_rulers(canvas, viewer.plane());
    const auto* spread = viewer.feed().element_spread();
    draw_color_bar(canvas, coloring, spread != nullptr ? spread->result.statistics : Statistics());
  }

  HeatmapLayer overview_;
  HeatmapLayer detail_;
  std::unique_ptr<SceneParts> parts_;
};

}  // namespace

std::unique_ptr<Panel> make_heatmap_panel(const Session& session) {
  return std::make_unique<HeatmapPanel>(session.route.kind);
}

}  // namespace tensorloupe::ui
