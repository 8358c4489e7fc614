#include "ui/state/actions.h"
#include "core/base/names.h"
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
    case ImGuiKey_Backslash:
      return "\\";
    case ImGuiKey_GraveAccent:
      return "`";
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

Action separated(Action action) {
  action.starts_group = true;
  return action;
}

Action offered(uint8_t contexts, Action action) {
  action.contexts = contexts;
  return action;
}

Action switch_action(const char* menu, const char* name, ImGuiKeyChord key, std::string_view description,
                     bool Preferences::* flag) {
  return {menu,
          name,
          key,
          description,
          nullptr,
          [flag](Session& session) { session.preferences.*flag ^= true; },
          [flag](const Session& session) { return session.preferences.*flag; }};
}

std::optional<Index> chosen_cell(const Session& session) {
  const std::optional<Selection>& selection = session.viewer().selection();
  return selection && selection->is_one_element() ? selection->first : session.frame.hovered;
}

bool has_document(const Session& session) { return session.workspace.current().document != nullptr; }
bool has_tensor(const Session& session) { return static_cast<bool>(session.workspace.current()); }
bool has_elements(const Session& session) { return has_tensor(session) && session.viewer().plane().rows() > 0; }

bool is_editable(const Session& session) {
  const TensorHandle& current = session.workspace.current();
  return current && !current.named().decoding && current.state().whole.storage->damage() == nullptr;
}

void action_menu_item(Session& session, const Action& action) {
  const bool pressed =
      ImGui::MenuItem(action.name, action.key_text().c_str(), action.is_checked(session), action.is_enabled(session));
  tooltip(action.description);
  if (pressed) action.perform(session);
}

void draw_context_menu(Session& session, Action::Context context, bool opens) {
  const std::string name = fmt("context {}", static_cast<int>(context));
  if (opens) ImGui::OpenPopup(name.c_str());
  ImGui::PushStyleVar(ImGuiStyleVar_ItemSpacing, dp(14, 8));
  if (ImGui::BeginPopup(name.c_str())) {
    for (const Action& action : all_actions()) {
      if ((action.contexts & context) == 0) continue;
      action_menu_item(session, action);
      log_item(fmt("Context/{}", action.name));
    }
    ImGui::EndPopup();
  }
  ImGui::PopStyleVar();
}

const Action& action_named(std::string_view name) { return row_named(all_actions(), name, "action"); }
std::string key_for(std::string_view action_name) { return action_named(action_name).key_text(); }

void perform_pressed_keys(Session& session) {
  const ImGuiIO& io = ImGui::GetIO();
  if (ImGui::IsAnyItemActive() && !io.WantTextInput) return;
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
