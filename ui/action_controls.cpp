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
  for (const Action& action : all_actions()) {
    // While typing, keys belong to the text field, except those of the File menu, those that open a search, and those
    // that a presenter's remote control sends.
    constexpr auto kInterrupting =
        std::to_array<ImGuiKeyChord>({ImGuiMod_Ctrl | ImGuiKey_M, ImGuiMod_Ctrl | ImGuiKey_P, ImGuiKey_PageDown,
                                      ImGuiKey_PageUp, ImGuiKey_F10, ImGuiMod_Shift | ImGuiKey_Escape});
    const bool interrupts =
        std::string_view(action.menu) == "File" || std::ranges::count(kInterrupting, action.key) > 0;
    if (action.key == 0 || (io.WantTextInput && !interrupts)) continue;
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
