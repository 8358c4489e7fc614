#pragma once

#include <imgui.h>

#include <span>
#include <string>
#include <string_view>

#include "ui/kit/icons.h"
#include "ui/state/session.h"

namespace tensorloupe::ui {

// The menus, keys, palette, help and toolbar all come from one list of these.
struct Action {
  // The right-click menus that offer it too.
  enum Context : uint8_t { kOnTensor = 1, kOnGroup = 2, kOnPicture = 4 };

  bool is_enabled(const Session& session) const { return enabled == nullptr || enabled(session); }
  bool is_checked(const Session& session) const { return checked != nullptr && checked(session); }
  std::string key_text() const;
  // A failure becomes a notice.
  void perform(Session& session) const;

  const char* menu;
  const char* name;
  ImGuiKeyChord key;
  std::string_view description;
  std::function<bool(const Session&)> enabled;
  std::function<void(Session&)> run;
  std::function<bool(const Session&)> checked = nullptr;
  bool starts_group = false;
  uint8_t contexts = 0;
};

inline constexpr ImGuiKeyChord kCtrl = ImGuiMod_Ctrl;
inline constexpr ImGuiKeyChord kShift = ImGuiMod_Shift;
Action separated(Action action);
Action offered(uint8_t contexts, Action action);
// One that flips a preference.
Action switch_action(const char* menu, const char* name, ImGuiKeyChord key, std::string_view description,
                     bool Preferences::* flag);

inline const std::shared_ptr<Document>& document(const Session& session) {
  return session.workspace.current().document;
}
// The selected one, or else the one under the pointer.
std::optional<Index> chosen_cell(const Session& session);
bool has_document(const Session& session);
bool has_tensor(const Session& session);
bool has_elements(const Session& session);
// Whether there is a current tensor, and its values can be changed.
bool is_editable(const Session& session);

std::span<const Action> all_actions();
const Action& action_named(std::string_view name);
std::string key_for(std::string_view action_name);

void perform_pressed_keys(Session& session);
// Inside an ImGui menu or popup.
void action_menu_item(Session& session, const Action& action);
// Call every frame, in one place. `opens` on the frame of the click, with the session's menu_subject set if it has one.
void draw_context_menu(Session& session, Action::Context context, bool opens);

// `label` defaults to the action's name.
void action_button(Session& session, std::string_view name, const char* label = nullptr, float width = 0,
                   bool primary = false);
void action_icon(Session& session, std::string_view name, Icon icon);
void action_checkbox(Session& session, std::string_view name, const char* label);

}  // namespace tensorloupe::ui
