#include "ui/kit/surface.h"

#include <imgui_internal.h>
#include <implot.h>

#include <algorithm>

namespace tensorloupe::ui {
namespace {

// A frame has one state of the modifiers. Were Ctrl let go in the frame of the S, a quick Ctrl+S would be a bare S.
std::vector<ImGuiInputEvent> take_events_from_modifier_after_press() {
  ImVector<ImGuiInputEvent>& queue = ImGui::GetCurrentContext()->InputEventsQueue;
  const auto is_modifier = [](const ImGuiInputEvent& event) {
    return event.Type == ImGuiInputEventType_Key &&
           (ImGui::IsLRModKey(event.Key.Key) || (event.Key.Key & ImGuiMod_Mask_) != 0);
  };
  const auto is_press = [&](const ImGuiInputEvent& event) {
    return event.Type == ImGuiInputEventType_MouseWheel ||
           (event.Type == ImGuiInputEventType_MouseButton && event.MouseButton.Down) ||
           (event.Type == ImGuiInputEventType_Key && event.Key.Down && !is_modifier(event));
  };
  ImGuiInputEvent* first = std::find_if(std::ranges::find_if(queue, is_press), queue.end(), is_modifier);
  std::vector<ImGuiInputEvent> later(first, queue.end());
  queue.shrink(queue.Size - static_cast<int>(later.size()));
  return later;
}

}  // namespace

Surface::Surface() {
  ImGui::CreateContext();
  ImPlot::CreateContext();
  ImGui::GetIO().IniFilename = nullptr;
  ImGui::GetIO().ConfigInputTextCursorBlink = false;  // An idle window draws nothing.
  ImGui::GetIO().ConfigDragClickToInputText = true;
  ImGui::GetCurrentContext()->ConfigNavWindowingKeyNext = 0;
}

Surface::~Surface() {
  ImPlot::DestroyContext();
  ImGui::DestroyContext();
}

bool Surface::has_queued_input() { return !ImGui::GetCurrentContext()->InputEventsQueue.empty(); }

bool Surface::is_tooltip_coming() {
  const ImGuiContext& imgui = *ImGui::GetCurrentContext();
  return imgui.HoverItemDelayId != 0 && (imgui.HoverItemDelayTimer < imgui.Style.HoverDelayShort ||
                                         imgui.HoverItemUnlockedStationaryId != imgui.HoverItemDelayId);
}

void Surface::ignore_mouse() { ImGui::GetIO().ConfigFlags |= ImGuiConfigFlags_NoMouse; }

void Surface::begin_frame() {
  prepare_frame();
  const std::vector<ImGuiInputEvent> later = take_events_from_modifier_after_press();
  ImGui::NewFrame();
  for (const ImGuiInputEvent& event : later) ImGui::GetCurrentContext()->InputEventsQueue.push_back(event);
}

void Surface::end_frame() { ImGui::Render(); }

}  // namespace tensorloupe::ui
