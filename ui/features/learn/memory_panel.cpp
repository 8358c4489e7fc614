#include <ranges>

#include "core/base/text.h"
#include "ui/features/learn/controls.h"
#include "ui/features/learn/cute_fields.h"
#include "ui/features/learn/kernel_fields.h"
#include "ui/features/learn/layout_fields.h"
#include "ui/features/learn/learn.h"
#include "ui/features/learn/painter.h"
#include "ui/kit/frame_log.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

void log_sheet(const Sheet& sheet, ImVec2 corner, float scale) {
  constexpr size_t kMostLogged = 2400;
  if (!is_logging()) return;
  for (const auto& [name, text] : sheet.facts) log_text(name, text);
  for (const auto& [rect, pointee, rows, columns] :
       sheet.targets | std::views::take(kMostLogged) | std::views::reverse) {
    log_area(pointee.tensor  ? fmt("piece {}", *pointee.tensor)
             : pointee.place ? (pointee.is_in_overview ? "overview" : "places")
             : pointee.lane  ? fmt("lane {}", *pointee.lane)
             : pointee.bank  ? fmt("bank {}", *pointee.bank)
             : pointee.slot  ? fmt("slot {}", *pointee.slot)
                             : fmt("cell {}", join(*pointee.index, ",")),
             corner + ImVec2(rect.left, rect.top) * scale, corner + ImVec2(rect.right, rect.bottom) * scale);
  }
}

class MemoryPanel final : public Panel {
 public:
  void draw(Session& session) override {
    DiagramView& diagram = session.get<DiagramView>();
    draw_diagram_controls(session);
    const Topic topic = diagram.choices.topic;
    const bool has_access = topic == Topic::access || topic == Topic::bandwidth;
    diagram.follow(session.viewer());
    if (diagram.choices.has_kernel()) {
      kernel_fields_.draw(session);
    } else if (has_access || topic == Topic::addresses) {
      fields_.draw(session);
    } else if (topic == Topic::cute) {
      cute_fields_.draw(session);
    }
    if (const std::string error = diagram.error(); !error.empty()) {
      wrapped_text(error, colors().error);
      log_text("diagram error", error);
    }
    if (diagram_replaces_heatmap(session)) survey_values(session);
    const std::optional<std::string> shown = mistake_text(diagram);
    const auto study = std::pair(diagram.scene().kernel, diagram.scene().cute);
    draw_sheet(session);
    // The fields were drawn before the diagram had its answer.
    if (shown != mistake_text(diagram) || study != std::pair(diagram.scene().kernel, diagram.scene().cute))
      session.frame.busy = true;
    session.frame.busy = session.frame.busy || diagram.is_busy() || diagram.is_animating();
    session.frame.is_animating = diagram.is_animating();
  }

 private:
  static std::optional<std::string> mistake_text(const DiagramView& diagram) {
    return diagram.mistake() ? std::optional<std::string>(diagram.mistake()->what()) : std::nullopt;
  }

  // The colours and statistics come with the heatmap's pictures.
  static void survey_values(Session& session) {
    session.viewer().camera().set_frame(256, 256, 256);
    session.viewer().update(session.frame.deadline);
    session.frame.busy = session.frame.busy || session.viewer().is_busy();
  }

  void draw_sheet(Session& session) {
    const ImVec2 corner = ImGui::GetCursorScreenPos();
    const ImVec2 room = ImGui::GetContentRegionAvail();
    if (room.x < 1 || room.y < 1) return;
    ImGui::InvisibleButton("diagram", room);
    log_item("diagram");
    // With room to spare, the type grows too.
    const ImVec2 wanted = session.preferences.is_presenting ? ImVec2(620, 430) : ImVec2(860, 520);
    const float scale = std::max(std::floor(std::min(room.x / wanted.x, room.y / wanted.y) * 8) / 8, dp(1));
    const ImVec2 mouse = (ImGui::GetMousePos() - corner) / scale;
    // What was drawn for another model may name indices that this one lacks.
    if (targets_model_.lock() != session.get<DiagramView>().scene().model ||
        targets_scene_ != session.viewer().scene()) {
      targets_.clear();
      pressed_.reset();
    }
    const Pointee pointee = ImGui::IsItemHovered() ? pointee_at({mouse.x, mouse.y}) : Pointee{};
    handle_clicks(session, pointee);
    const DiagramChoices& choices = session.get<DiagramView>().choices;
    if (!choices.has_own_cells()) session.frame.linked = pointee.index;
    const std::optional<Index>& in_heatmap = session.frame.hovered_before;
    Sheet sheet = session.get<DiagramView>().draw(
        session.viewer(), in_heatmap ? Pointee{.index = in_heatmap, .is_in_heatmap = true} : pointee, theme_ink(),
        {room.x / scale, room.y / scale}, session.frame.deadline);
    paint(sheet, corner, scale);
    log_sheet(sheet, corner, scale);
    for (Sheet::Touch& touch : sheet.touches)
      session.frame.threads.push_back({std::move(touch.index), touch.lane, touch.color, touch.is_lit});
    targets_ = std::move(sheet.targets);
    targets_model_ = sheet.scene.model;
    targets_scene_ = session.viewer().scene();
  }

  Pointee pointee_at(Point point) const {
    for (const Sheet::Target& target : targets_ | std::views::reverse) {
      if (target.rect.inset(target.rect.width() < 3 ? -1 : 0).contains(point)) return target.at(point);
    }
    return {};
  }

  void handle_clicks(Session& session, const Pointee& pointee) {
    Viewer& viewer = session.viewer();
    if (pointee.tensor || pointee.warp) ImGui::SetMouseCursor(ImGuiMouseCursor_Hand);
    DiagramChoices& choices = session.get<DiagramView>().choices;
    if (pointee.warp && ImGui::IsItemActivated()) choices.typed.warp = *pointee.warp;
    if (pointee.place && (pointee.is_in_overview ? ImGui::IsItemActive() : ImGui::IsItemActivated()))
      choices.cute_place = *pointee.place;
    if (choices.has_own_cells() || pointee.lane || pointee.bank) return;
    if (ImGui::IsItemActivated()) {
      pressed_ = pointee.index;
      if (!pointee.index) viewer.selection().reset();
      if (pointee.tensor) {
        session.workspace.select({viewer.tensor().document, *pointee.tensor});
      }
    }
    if (!ImGui::IsItemActive() || !pressed_ || !pointee.index) return;
    // A selection moves the warp, and with it what lies under the pointer.
    if (choices.topic == Topic::access && !ImGui::IsItemActivated()) return;
    Selection box{*pressed_, *pressed_};
    for (size_t axis = 0; axis < box.first.size(); ++axis) {
      box.first[axis] = std::min(box.first[axis], (*pointee.index)[axis]);
      box.last[axis] = std::max(box.last[axis], (*pointee.index)[axis]);
    }
    viewer.selection() = box;
  }

  LayoutFields fields_;
  KernelFields kernel_fields_;
  CuteFields cute_fields_;
  std::vector<Sheet::Target> targets_;
  std::weak_ptr<const MemoryModel> targets_model_;
  uint64_t targets_scene_ = 0;
  std::optional<Index> pressed_;
};

}  // namespace

std::unique_ptr<Panel> make_memory_panel() { return std::make_unique<MemoryPanel>(); }

}  // namespace tensorloupe::ui
