#include "ui/heatmap/mouse.h"

#include "ui/kit/theme.h"
#include "ui/state/actions.h"

namespace tensorloupe::ui {
namespace {

void zoom_with_wheel(Camera& camera, const Canvas& canvas) {
  const ImGuiIO& io = ImGui::GetIO();
  camera.pan(io.MouseWheelH * dp(40), 0);
  if (io.MouseWheel == 0) return;
  const double factor = std::pow(1.3, io.MouseWheel);
  const ImVec2 pixel = canvas.pixel_at(io.MousePos);
  const bool columns_only = io.KeyShift || pixel.y < 0;
  const bool rows_only = io.KeyCtrl || pixel.x < 0;
  if (columns_only == rows_only) {
    camera.zoom(factor, pixel.x + 0.5, pixel.y + 0.5);
  } else {
    camera.zoom_axes(columns_only ? factor : 1, rows_only ? factor : 1, pixel.x + 0.5, pixel.y + 0.5);
  }
}

}  // namespace

void HeatmapMouse::drag(Viewer& viewer, const Canvas& canvas) {
  const ImGuiIO& io = ImGui::GetIO();
  const bool starting = !std::exchange(dragged_, true);
  if (selection_anchor_) {
    viewer.selection() = viewer.plane().box_around(*selection_anchor_, canvas.nearest_point(io.MousePos));
    return;
  }
  const ImGuiMouseButton button =
      ImGui::IsMouseDown(ImGuiMouseButton_Middle) ? ImGuiMouseButton_Middle : ImGuiMouseButton_Left;
  const ImVec2 moved = (starting ? ImGui::GetMouseDragDelta(button, 0) : io.MouseDelta) * canvas.pixels_per_unit;
  viewer.camera().pan(moved.x, moved.y);
  ImGui::SetMouseCursor(ImGuiMouseCursor_ResizeAll);
}

std::optional<PlanePoint> HeatmapMouse::handle(Stage& stage, const Canvas& canvas) {
  const ImGuiIO& io = ImGui::GetIO();
  Viewer& viewer = stage.viewer;
  if (!ImGui::IsMousePosValid()) return std::nullopt;
  if (ImGui::IsItemActivated() || (ImGui::IsItemHovered() && (io.MouseWheel != 0 || io.MouseWheelH != 0))) {
    if (!stage.has_focus()) stage.session.panes.set_focus(stage.pane);
  }
  if (ImGui::IsItemHovered()) zoom_with_wheel(viewer.camera(), canvas);
  ImVec2 pointer = io.MousePos;
  // Over a vector's line plot, it is the column that counts.
  if (viewer.plane().rows() == 1 && pointer.y >= canvas.max.y) pointer.y = canvas.screen_y(0.5);
  const bool inside =
      pointer.x >= canvas.min.x && pointer.y >= canvas.min.y && pointer.x < canvas.max.x && pointer.y < canvas.max.y;
  const std::optional<PlanePoint> point = inside && ImGui::IsItemHovered() ? canvas.point_at(pointer) : std::nullopt;

  if (ImGui::IsItemActivated()) {
    const bool selects = ImGui::IsMouseDown(ImGuiMouseButton_Right) ||
                         (ImGui::IsMouseDown(ImGuiMouseButton_Left) && io.KeyShift != stage.preferences.drag_selects);
    selection_anchor_ = selects ? std::optional(canvas.nearest_point(io.MousePos)) : std::nullopt;
    dragged_ = false;
  }
  if (ImGui::IsItemActive()) {
    for (const ImGuiMouseButton button : {ImGuiMouseButton_Left, ImGuiMouseButton_Right, ImGuiMouseButton_Middle}) {
      if (!ImGui::IsMouseDragging(button, dp(3))) continue;
      drag(viewer, canvas);
      return std::nullopt;
    }
  }
  if (ImGui::IsItemDeactivated() && !dragged_) {
    viewer.selection().reset();
    if (point) viewer.selection() = viewer.plane().box_around(*point, *point);
  }
  if (point && ImGui::IsMouseDoubleClicked(ImGuiMouseButton_Left)) {
    viewer.selection() = viewer.plane().box_around(*point, *point);
    action_named("Set value…").perform(stage.session);
  }
  wants_menu = ImGui::IsItemDeactivated() && !dragged_ && ImGui::IsMouseReleased(ImGuiMouseButton_Right);
  return point;
}

}  // namespace tensorloupe::ui
