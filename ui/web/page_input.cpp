#include "ui/web/page_input.h"

#include <imgui_internal.h>

#include <algorithm>

#include "core/base/text.h"

namespace tensorloupe::ui {
namespace {

PageInput& input_of(ImGuiContext* imgui) {
  return *static_cast<PageInput*>(imgui->PlatformIO.Platform_ClipboardUserData);
}

float number_within(const Json& value, float least, float most) {
  return static_cast<float>(std::clamp<double>(value.get<double>(), least, most));
}

void press_key(const std::string& name, bool is_down) {
  for (int key = ImGuiKey_NamedKey_BEGIN; key < ImGuiKey_GamepadStart; ++key) {
    if (name == ImGui::GetKeyName(static_cast<ImGuiKey>(key)))
      ImGui::GetIO().AddKeyEvent(static_cast<ImGuiKey>(key), is_down);
  }
}

}  // namespace

PageInput::PageInput() {
  ImGui::GetIO().BackendFlags |= ImGuiBackendFlags_HasMouseCursors;
  ImGuiPlatformIO& platform = ImGui::GetPlatformIO();
  platform.Platform_ClipboardUserData = this;
  platform.Platform_SetClipboardTextFn = [](ImGuiContext* imgui, const char* text) { input_of(imgui).copied_ = text; };
  // A browser shows its clipboard only as the user pastes, and an earlier paste may be out of date.
  platform.Platform_GetClipboardTextFn = [](ImGuiContext* imgui) {
    PageInput& input = input_of(imgui);
    return input.is_paste_fresh_ ? input.pasted_.c_str() : nullptr;
  };
}

void PageInput::take(const Json& event) {
  constexpr float kFar = 16384;
  constexpr int kLongestQueue = 20'000;
  constexpr size_t kLongestTyped = 4096;
  ImGuiIO& io = ImGui::GetIO();
  if (ImGui::GetCurrentContext()->InputEventsQueue.Size > kLongestQueue) return;
  if (event.contains("ctrl")) {
    io.AddKeyEvent(ImGuiMod_Ctrl, event.at("ctrl"));
    io.AddKeyEvent(ImGuiMod_Shift, event.at("shift"));
    io.AddKeyEvent(ImGuiMod_Alt, event.at("alt"));
  }
  if (event.contains("x"))
    io.AddMousePosEvent(number_within(event.at("x"), -kFar, kFar), number_within(event.at("y"), -kFar, kFar));
  const std::string type = event.at("type");
  if (type == "button") {
    io.AddMouseButtonEvent(static_cast<int>(number_within(event.at("button"), 0, 2)), event.at("down"));
  } else if (type == "wheel") {
    io.AddMouseWheelEvent(number_within(event.at("across"), -100, 100), number_within(event.at("up"), -100, 100));
  } else if (type == "leave") {
    io.AddMousePosEvent(-FLT_MAX, -FLT_MAX);
  } else if (type == "key") {
    press_key(event.at("key"), event.at("down"));
  } else if (type == "text") {
    io.AddInputCharactersUTF8(event.at("text").get<std::string>().substr(0, kLongestTyped).c_str());
  } else if (type == "paste") {
    pasted_ = event.at("text");
    is_paste_fresh_ = true;
  } else if (type == "focus") {
    io.AddFocusEvent(event.at("has"));
  } else if (type == "size") {
    size = {static_cast<int>(number_within(event.at("width"), 320, 8192)),
            static_cast<int>(number_within(event.at("height"), 200, 8192))};
    scale = number_within(event.at("scale"), 0.5F, 4);
    is_hidden = event.at("hidden");
  } else if (type != "move") {
    fail("unknown event {}", in_quotes(type));
  }
  queued_.push_back({event.at("number"), ImGui::GetCurrentContext()->InputEventsNextEventId});
}

void PageInput::start_over() {
  ImGuiIO& io = ImGui::GetIO();
  io.AddKeyEvent(ImGuiMod_Ctrl, false);
  io.AddKeyEvent(ImGuiMod_Shift, false);
  io.AddKeyEvent(ImGuiMod_Alt, false);
  for (int key = ImGuiKey_NamedKey_BEGIN; key < ImGuiKey_GamepadStart; ++key)
    io.AddKeyEvent(static_cast<ImGuiKey>(key), false);
  for (int button = 0; button < ImGuiMouseButton_COUNT; ++button) io.AddMouseButtonEvent(button, false);
  queued_.clear();
  last_handled_ = 0;
}

int64_t PageInput::last_handled() {
  const ImVector<ImGuiInputEvent>& waiting = ImGui::GetCurrentContext()->InputEventsQueue;
  for (; !queued_.empty() && (waiting.empty() || queued_.front().next_in_imgui <= waiting.front().EventId);
       queued_.pop_front())
    last_handled_ = queued_.front().number;
  if (waiting.empty() && !ImGui::GetIO().KeyCtrl && !ImGui::GetIO().KeyShift) is_paste_fresh_ = false;
  return last_handled_;
}

}  // namespace tensorloupe::ui
