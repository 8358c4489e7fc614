#include "ui/heatmap/heatmap_panel.h"

#include <algorithm>

#include "core/live/live_programs.h"
#include "core/live/live_source.h"
#include "core/tensor/block_types.h"
#include "ui/heatmap/digits.h"
#include "ui/heatmap/head_borders.h"
#include "ui/heatmap/line_plot.h"
#include "ui/heatmap/mouse.h"
#include "ui/heatmap/overlays.h"
#include "ui/heatmap/picture_layout.h"
#include "ui/heatmap/readout.h"
#include "ui/kit/surface.h"
#include "ui/kit/widgets.h"
#include "ui/state/actions.h"

namespace tensorloupe::ui {
namespace {

// The parts that remember positions in the picture, and so start afresh with each scene.
struct SceneParts {
  explicit SceneParts(Stage& stage)
      : scene(stage.viewer.scene()),
        digits{CellDigits(stage.session.queues.picture), CellDigits(stage.session.queues.picture),
               CellDigits(stage.session.queues.picture)},
        readout(stage.session.queues.picture),
        line_plot(stage.session.queues.picture) {}

  uint64_t scene;
  std::array<HeatmapMouse, 3> mice;
  std::array<CellDigits, 3> digits;  // By Picture::Of.
  Readout readout;
  LinePlot line_plot;
};

struct Hover {
  PlanePoint point;
  Picture::Of of;
};

const LazyTensor* tensor_in(const Stage& stage, Picture::Of of) { return stage.diff_view.tensor_of(of, stage.viewer); }

// Null if that side of the picture has none.
const AxisTokens* tokens_along(const Stage& stage, bool rows) {
  const int axis = rows ? stage.viewer.axes().row_axis : stage.viewer.axes().column_axis;
  return axis >= 0 && stage.tokens[axis] && !stage.viewer.plane().has_tiles() ? &*stage.tokens[axis] : nullptr;
}

// The blocks of whichever side has them go over all the pictures, since they explain the error.
void draw_blocks(const Stage& stage, const Canvas& canvas) {
  const LazyTensor* other = tensor_in(stage, Picture::Of::other);
  const int64_t block = other != nullptr ? stage.diff_view.counterpart()->block : 0;
  const bool follows_other = other != nullptr && (block > 0 || is_block_type(other->dtype));
  draw_block_borders(canvas, stage.viewer, follows_other ? *other : stage.viewer.drawn(), block);
}

std::string why_nothing_shows(const Stage& stage) {
  const TensorHandle& tensor = stage.viewer.tensor();
  if (stage.viewer.plane().rows() == 0)
    return fmt("Shape {} has no elements.", shape_text(stage.viewer.tensor_state().view.shape()));
  const Damage* damage = tensor.state().whole.storage->damage();
  if (damage != nullptr && tensor.document->formula() != nullptr)
    return damage->is_awaited ? "An operand has not been sent." : fmt("{}: {}", damage->context, damage->reason);
  if (damage == nullptr || !damage->is_awaited) return "";
  const LiveSource* source = stage.session.get<LivePrograms>().source_of(tensor.document);
  return source != nullptr ? source->why_empty(tensor.index()) : "The program had not sent this tensor.";
}

void draw_failure(Stage& stage, const std::string& message, ImVec2 min, ImVec2 max) {
  const float width = std::min(dp(520), max.x - min.x);
  ImGui::SetCursorScreenPos({(min.x + max.x - width) / 2, std::floor(std::lerp(min.y, max.y, 0.35F))});
  ImGui::BeginChild("failure", {width, 0}, ImGuiChildFlags_AutoResizeY);
  wrapped_text(message, colors().error);
  log_text(stage.logged("failure"), message);
  if (button("Try again", "Read the tensor again.")) stage.viewer.feed().reset();
  const std::filesystem::path& path = stage.viewer.tensor().document->path();
  if (!path.empty()) {
    ImGui::SameLine();
    if (button("Open the file again", "Edits stay in the document that has them."))
      stage.session.workspace.open(path, stage.viewer.tensor().document->file().opened_with);
  }
  ImGui::EndChild();
}

// Below the picture: what a pixel stands for, and whether the colours are held.
void draw_footer(Stage& stage, const Canvas& canvas, float top, const std::string& heads) {
  const Viewer& viewer = stage.viewer;
  const int64_t rows = canvas.camera.y().bin_size();
  const int64_t columns = canvas.camera.x().bin_size();
  std::string text = rows * columns > 1 ? fmt("{}×{} elements per cell", rows, columns) : "";
  if (text.empty() && viewer.plane().has_tiles()) text = "Tiles run in index order, like text";
  const auto add = [&](const std::string& fact) { text += (text.empty() || fact.empty() ? "" : "  ·  ") + fact; };
  if (viewer.targets_selection()) text = fmt("Selected {}", viewer.target().text());
  for (const bool of_rows : {true, false}) {
    const char* lines = of_rows ? "rows" : "columns";
    if (viewer.plane().order(of_rows) != nullptr) {
      const std::string own = stage.diff_view.label_of(Picture::Of::own);
      add(fmt("{} sorted by norm{}", lines, own.empty() ? "" : " in " + own));
    } else if (viewer.sorts(of_rows) && viewer.norms() != nullptr) {
      add(fmt("{} not sorted: {}", lines, viewer.plane().has_tiles() ? "scrub instead of tiling" : "too many"));
    }
  }
  add(heads);
  const float right = ImGui::GetWindowPos().x + ImGui::GetWindowWidth() - dp(12);
  const bool held = viewer.hold() != Viewer::Hold::none;
  const float room = right - canvas.min.x - (held ? dp(170) : 0);
  draw_text({canvas.min.x, top + ImGui::GetFrameHeight() / 2}, {0, 0.5F}, elided(text, room, Font::small_number),
            colors().faint, Font::small_number);
  log_text(stage.logged("footer"), text);
  if (!held) return;
  ImGui::SetCursorScreenPos({right - dp(56), top});
  draw_text({right - dp(64), top + ImGui::GetFrameHeight() / 2}, {1, 0.5F},
            viewer.hold() == Viewer::Hold::held ? "Range held" : "Range locked", colors().warning, Font::small);
  if (button("Refit", "Let the colour range follow the values again.", key_for("Refit range"), Emphasis::plain, dp(56)))
    stage.viewer.set_hold(Viewer::Hold::none);
}

class PaneHeatmap final : public Heatmap {
 public:
  void draw(Stage& stage) override {
    Viewer& viewer = stage.viewer;
    const ImVec2 min = ImGui::GetCursorScreenPos();
    const ImVec2 max = min + ImGui::GetContentRegionAvail() + dp(0, 6);
    if (const std::string text = why_nothing_shows(stage); !text.empty()) {
      draw_text((min + max) / 2, {0.5F, 0.5F}, cut_off(text, max.x - min.x, Font::label), colors().faint, Font::label);
      log_text(stage.logged("empty"), text);
      return;
    }
    if (!parts_ || parts_->scene != viewer.scene()) parts_ = std::make_unique<SceneParts>(stage);
    if (!heads_) heads_.emplace(stage.session.queues.picture);
    const std::vector<Picture> pictures = pictures_to_show(stage);
    const bool is_alone = !stage.diff_view.is_active();
    const bool is_vector = viewer.plane().rows() == 1 && viewer.plane().columns() > 1;
    const bool has_room_for_line =
        stage.preferences.show_line_plot && is_alone && max.y - min.y > dp(is_vector ? 220 : 400);
    const std::optional<PlaneLine> line = has_room_for_line ? PlaneLine::to_plot(viewer) : std::nullopt;
    // The picture must not move under a drag that changes the selection.
    if (!ImGui::IsAnyMouseDown()) keeps_room_for_line_ = line.has_value();
    TokenLabels& labels = stage.session.get<TokenLabels>();
    stage.tokens = labels.of(viewer.tensor(), viewer.state().view);
    stage.frame.busy = stage.frame.busy || labels.is_busy();
    const ImVec2 token_room(
        tokens_along(stage, true) != nullptr && max.x - min.x > dp(380) ? dp(kTokenRoom) : 0,
        tokens_along(stage, false) != nullptr && is_alone && max.y - min.y > dp(300) ? dp(kTokenRoom) : 0);
    const bool has_room_for_profiles = max.y - min.y >= dp(60 + 2 * kProfileHeight);
    viewer.wants_norms =
        stage.preferences.show_profiles && is_alone && viewer.plane().rows() > 1 && has_room_for_profiles;
    const float footer_top = max.y - ImGui::GetFrameHeight();
    const float bottom = !keeps_room_for_line_ ? footer_top - dp(2)
                         : is_vector           ? std::min(min.y + dp(120) + token_room.y, footer_top)
                                               : footer_top - dp(kLineHeight);
    const std::vector<PlacedPicture> placed =
        place_pictures(viewer, pictures, min, {max.x, bottom},
                       viewer.wants_norms ? dp(kProfileWidth, kProfileHeight) : ImVec2(), token_room);

    const std::optional<Hover> hover = handle_mouse(stage, pictures, placed, line && is_vector ? footer_top : 0);
    // The profiles and the line plot lie beside the first picture, and so are of that.
    const LazyTensor* first_tensor = tensor_in(stage, pictures.front().of);
    viewer.profiled = first_tensor != nullptr ? std::optional(*first_tensor) : std::nullopt;
    viewer.update(stage.frame.deadline);
    stage.diff_view.update(viewer, stage.frame.deadline);
    stage.frame.busy = stage.frame.busy || viewer.is_busy() || stage.diff_view.is_busy();
    if (const std::optional<std::string> error = viewer.feed().error()) return draw_failure(stage, *error, min, max);
    if (!stage.session.route || !viewer.coloring() || !viewer.feed().overview()) return;

    for (size_t i = 0; i < pictures.size(); ++i) draw_picture(stage, pictures[i], placed[i], hover);
    const Canvas& first = placed.front().canvas;
    const LazyTensor* probed = hover ? tensor_in(stage, hover->of) : nullptr;
    parts_->readout.draw(stage, first, probed != nullptr ? std::optional(hover->point) : std::nullopt, probed);
    for (const PlacedPicture& each : placed) {
      const ImVec2 corner = each.canvas.content_min();
      if (token_room.x > 0 && each.has_row_ruler)
        draw_token_ruler(each.canvas, viewer.plane(), true, *tokens_along(stage, true),
                         corner.x - row_ruler_width(viewer.plane()) - dp(6));
      if (token_room.y > 0)
        draw_token_ruler(each.canvas, viewer.plane(), false, *tokens_along(stage, false), corner.y - dp(25));
    }
    if (line && keeps_room_for_line_ && viewer.profiled)
      parts_->line_plot.draw(stage, *viewer.profiled, *line, first, bottom + dp(is_vector ? 24 : 14),
                             footer_top - dp(8));
    const bool has_own_norms = pictures.front().of == Picture::Of::own || (viewer.profiled && !viewer.is_sorted());
    if (viewer.wants_norms && viewer.norms() != nullptr && has_own_norms) draw_profiles(first, viewer);
    draw_footer(stage, first, footer_top, stage.preferences.show_head_borders ? heads_->caption() : "");
  }

 private:
  static constexpr float kProfileWidth = 62;
  static constexpr float kProfileHeight = 46;
  static constexpr float kLineHeight = 150;

  static void draw_profiles(const Canvas& canvas, const Viewer& viewer) {
    const ImVec2 corner = canvas.content_max();
    draw_profile(canvas, viewer.plane(), viewer.norms()->front(), true, corner.x + dp(6), corner.x + dp(kProfileWidth));
    draw_profile(canvas, viewer.plane(), viewer.norms()->back(), false, corner.y + dp(6),
                 corner.y + dp(kProfileHeight));
  }

  // A vector's picture reaches down to `bottom`, over its line plot.
  std::optional<Hover> handle_mouse(Stage& stage, std::span<const Picture> pictures,
                                    std::span<const PlacedPicture> placed, float bottom) {
    const float left = ImGui::GetCursorScreenPos().x;
    std::optional<Hover> hover;
    for (size_t i = 0; i < pictures.size(); ++i) {
      const Canvas& canvas = placed[i].canvas;
      const ImVec2 corner(placed[i].has_row_ruler ? left : canvas.min.x, canvas.min.y - dp(22));
      ImGui::SetCursorScreenPos(corner);
      ImGui::SetNextItemAllowOverlap();
      ImGui::PushID(static_cast<int>(i));
      ImGui::InvisibleButton(
          "heatmap", ImVec2(canvas.max.x, std::max(canvas.max.y, bottom)) - corner,
          ImGuiButtonFlags_MouseButtonLeft | ImGuiButtonFlags_MouseButtonRight | ImGuiButtonFlags_MouseButtonMiddle);
      ImGui::PopID();
      if (const auto point = parts_->mice.at(i).handle(stage, canvas)) hover = {*point, pictures[i].of};
    }
    wants_menu =
        std::ranges::any_of(parts_->mice, [](HeatmapMouse& mouse) { return std::exchange(mouse.wants_menu, false); });
    return hover;
  }

  void draw_shades(Stage& stage, const Picture& picture, const Canvas& canvas) {
    const Viewer& viewer = stage.viewer;
    std::unique_ptr<HeatmapPainter>& painter = painters_.at(static_cast<size_t>(picture.of));
    const std::shared_ptr<const Grid> detail = picture.feed.detail();
    const GridKey visible{detail ? detail->key.tensor : LazyTensor(), viewer.plane(), viewer.display().summary,
                          canvas.camera.y().visible_bins(0), canvas.camera.x().visible_bins(0)};
    stage.session.jobs.attempt([&] {
      if (!painter) painter = stage.session.surface->make_heatmap_painter(stage.session.route->kind);
      painter->draw({picture.feed.overview(), detail, detail && detail->key.covers(visible), *picture.coloring,
                     canvas.camera, canvas.min, !stage.preferences.drag_selects});
    });
  }

  void draw_picture(Stage& stage, const Picture& picture, const PlacedPicture& placed,
                    const std::optional<Hover>& hover) {
    const Viewer& viewer = stage.viewer;
    const Canvas& canvas = placed.canvas;
    const std::string prefix =
        stage.logged(std::array{"", "other ", "difference "}.at(static_cast<size_t>(picture.of)));
    draw_text({canvas.content_min().x, canvas.content_min().y - dp(24)}, {0, 1},
              elided(picture.title, canvas.max.x - canvas.content_min().x, Font::small), colors().text, Font::small);
    draw_rulers(canvas, viewer.plane(), placed.has_row_ruler);
    const LazyTensor* tensor = tensor_in(stage, picture.of);
    if (tensor == nullptr || !picture.coloring || !picture.feed.overview()) return draw_borders(canvas, viewer.plane());
    const Coloring& coloring = *picture.coloring;
    draw_shades(stage, picture, canvas);
    draw_unread(canvas, *picture.feed.overview());
    log_area(prefix + "canvas", canvas.min, canvas.max);
    log_area(prefix + "picture", canvas.content_min(), canvas.content_max());
    log_text(prefix + "range", fmt("{} {}", coloring.scale.low, coloring.scale.high));

    ImGui::PushClipRect(canvas.min - dp(3, 3), canvas.max + dp(3, 3), true);
    draw_borders(canvas, viewer.plane());
    if (stage.preferences.show_block_borders) draw_blocks(stage, canvas);
    if (stage.preferences.show_block_borders) draw_rank_borders(canvas, viewer);
    if (stage.preferences.show_head_borders) heads_->draw(stage, canvas);
    parts_->digits.at(static_cast<size_t>(picture.of)).draw(stage, canvas, *tensor, coloring);
    if (picture.of == Picture::Of::difference) draw_outlines(canvas, viewer, stage.diff_view.outlines(viewer));
    if (stage.has_focus()) draw_threads(canvas, viewer, stage.frame.threads);
    if (hover) draw_cell_outline(canvas, hover->point);
    if (const std::optional<Index>& linked = stage.frame.linked;
        linked && stage.has_focus() && linked->size() == viewer.axes().scrub.size())
      draw_cell_outline(canvas, viewer.plane().point_of(*linked));
    if (viewer.selection()) draw_selection(canvas, viewer, *viewer.selection());
    if (picture.of == Picture::Of::own) draw_notes(canvas, viewer);
    ImGui::PopClipRect();

    if (stage.preferences.show_landmarks)
      draw_landmarks(canvas, picture.feed.detail() ? *picture.feed.detail() : *picture.feed.overview(), coloring);
    if (!placed.has_color_bar) return;
    const auto* spread = picture.feed.element_spread();
    Canvas with_profile = canvas;
    with_profile.max.x += viewer.wants_norms ? dp(kProfileWidth) : 0;
    draw_color_bar(with_profile, coloring, spread != nullptr ? spread->result.statistics : Statistics());
  }

  std::array<std::unique_ptr<HeatmapPainter>, 3> painters_;
  bool keeps_room_for_line_ = false;
  std::unique_ptr<SceneParts> parts_;
  std::optional<HeadBorders> heads_;
};

}  // namespace

std::unique_ptr<Heatmap> make_heatmap() { return std::make_unique<PaneHeatmap>(); }

}  // namespace tensorloupe::ui
