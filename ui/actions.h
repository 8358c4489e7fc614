#pragma once

#include <imgui.h>

#include <span>
#include <string>
#include <string_view>

#include "ui/kit/icons.h"
#include "ui/session.h"

namespace tensorloupe::ui {

// The menus, keys, palette, help and toolbar all come from one list of these.
struct Action {
  bool is_enabled(const Session& session) const { return enabled == nullptr || enabled(session); }
  bool is_checked(const Session& session) const { return checked != nullptr && checked(session); }
  std::string key_text() const;
  // A failure becomes a notice.
  void perform(Session& session) const;

  const char* menu;
  const char* name;
  ImGuiKeyChord key;
  std::string_view description;
  bool (*enabled)(const Session&);
  void (*run)(Session&);
  bool (*checked)(const Session&) = nullptr;
  bool starts_group = false;
};

std::span<const Action> all_actions();
std::vector<Action> debug_actions();
std::vector<Action> learn_actions();
// Whether there is a current tensor, and its values can be changed.
bool is_editable(const Session& session);
const Action& action_named(std::string_view name);
std::string key_for(std::string_view action_name);

void perform_pressed_keys(Session& session);

// `label` defaults to the action's name.
void action_button(Session& session, std::string_view name, const char* label = nullptr, float width = 0,
                   bool primary = false);
void action_icon(Session& session, std::string_view name, Icon icon);
void action_checkbox(Session& session, std::string_view name, const char* label);

}  // namespace tensorloupe::ui
