#include "core/base/names.h"
#include "ui/actions.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

template <class Control>
void control_for(Session& session, std::string_view name, Control control) {
  const Action& action = action_named(name);
  ImGui::BeginDisabled(!action.is_enabled(session));
  const bool pressed = control(action);
  ImGui::EndDisabled();
  if (pressed) action.perform(session);
}

std::string key_name(ImGuiKey key) {
  switch (key) {
    case ImGuiKey_Equal:
      return "=";
    case ImGuiKey_Minus:
      return "-";
    case ImGuiKey_Period:
      return ".";
    case ImGuiKey_Slash:
      return "/";
    case ImGuiKey_LeftBracket:
      return "[";
    case ImGuiKey_RightBracket:
      return "]";
    case ImGuiKey_UpArrow:
      return "Up";
    case ImGuiKey_DownArrow:
      return "Down";
    case ImGuiKey_LeftArrow:
      return "Left";
    case ImGuiKey_RightArrow:
      return "Right";
    default:
      return ImGui::GetKeyName(key);
  }
}

ImGuiKey plain_key(ImGuiKeyChord chord) { return static_cast<ImGuiKey>(chord & ~ImGuiMod_Mask_); }

// While typing, keys belong to the text field, except those that it has no use for: those of the File menu and of
// searches, function keys, and what a presenter's remote control sends.
bool interrupts_typing(const Action& action) {
  constexpr auto kOthers = std::to_array<ImGuiKeyChord>({ImGuiMod_Ctrl | ImGuiKey_M, ImGuiMod_Ctrl | ImGuiKey_P,
                                                         ImGuiMod_Ctrl | ImGuiMod_Shift | ImGuiKey_E, ImGuiKey_PageDown,
                                                         ImGuiKey_PageUp, ImGuiMod_Shift | ImGuiKey_Escape});
  const ImGuiKey key = plain_key(action.key);
  return std::string_view(action.menu) == "File" || (key >= ImGuiKey_F1 && key <= ImGuiKey_F12) ||
         std::ranges::count(kOthers, action.key) > 0;
}

bool repeats(ImGuiKey key) {
  return (key >= ImGuiKey_LeftArrow && key <= ImGuiKey_DownArrow) || key == ImGuiKey_Equal || key == ImGuiKey_Minus ||
         key == ImGuiKey_Z || key == ImGuiKey_LeftBracket || key == ImGuiKey_RightBracket;
}

}  // namespace

std::string Action::key_text() const {
  if (key == 0) return "";
  return fmt("{}{}{}", (key & ImGuiMod_Ctrl) != 0 ? "Ctrl+" : "", (key & ImGuiMod_Shift) != 0 ? "Shift+" : "",
             key_name(plain_key(key)));
}

void Action::perform(Session& session) const {
  if (is_enabled(session)) session.jobs.attempt([&] { run(session); });
}

const Action& action_named(std::string_view name) { return row_named(all_actions(), name, "action"); }
std::string key_for(std::string_view action_name) { return action_named(action_name).key_text(); }

void perform_pressed_keys(Session& session) {
  const ImGuiIO& io = ImGui::GetIO();
  if (ImGui::IsAnyItemActive() && !io.WantTextInput) return;
  // One Enter answers a lesson's question, and the next goes on.
  if (session.lesson.is_active() && !io.WantTextInput && io.KeyMods == 0 &&
      ImGui::IsKeyPressed(ImGuiKey_Enter, false)) {
    if (!session.lesson.is_waiting_for_answer()) action_named("Forward").perform(session);
    return;
  }
  // The Escape that puts an error away must not also cost the selection.
  const Action& dismiss = action_named("Dismiss errors");
  if (dismiss.is_enabled(session) && !io.WantTextInput && ImGui::IsKeyChordPressed(dismiss.key)) {
    dismiss.perform(session);
    return;
  }
  for (const Action& action : all_actions()) {
    if (action.key == 0 || (io.WantTextInput && !interrupts_typing(action))) continue;
    const ImGuiKey key = plain_key(action.key);
    if (io.KeyMods == (action.key & ImGuiMod_Mask_) && ImGui::IsKeyPressed(key, repeats(key))) action.perform(session);
  }
}

void action_button(Session& session, std::string_view name, const char* label, float width, bool primary) {
  control_for(session, name, [&](const Action& action) {
    const Emphasis emphasis = primary                      ? Emphasis::primary
                              : action.is_checked(session) ? Emphasis::selected
                                                           : Emphasis::plain;
    return button(label != nullptr ? label : action.name, action.description, action.key_text(), emphasis, width);
  });
}

void action_icon(Session& session, std::string_view name, Icon icon) {
  control_for(session, name, [&](const Action& action) {
    return icon_button(action.name, icon, action.description, action.key_text(), action.is_checked(session));
  });
}

void action_checkbox(Session& session, std::string_view name, const char* label) {
  control_for(session, name, [&](const Action& action) {
    bool checked = action.is_checked(session);
    return checkbox(label, checked, action.description, action.key_text());
  });
}

}  // namespace tensorloupe::ui
