#pragma once

#include "core/viewing/activity.h"
#include "ui/state/actions.h"

namespace tensorloupe::ui {

// In the drawer. It is drawn only when there is a current tensor, unless it is the last.
struct Tab {
  std::string_view name;  // Of the action that opens it.
  int place;
  std::unique_ptr<Panel> (*make)();
  Activity activity = Activity::looking;
  bool has_list = false;
  ImU32 (*badge)(const Session&) = nullptr;  // The colour of a dot, for what deserves a look while it is closed.
};

// In the inspector. It is drawn only when there is a current tensor.
struct Section {
  const char* title;
  int place;
  std::unique_ptr<Panel> (*make)();
};

// All that a folder of ui/features adds to the window. The functions may be null.
struct Feature {
  std::vector<Action> actions;
  std::vector<Tab> tabs;
  std::vector<Section> sections;
  void (*install)(Session&) = nullptr;
  // With `holds_still`, a dialog is up, which is about the documents as they were when it opened.
  void (*begin_frame)(Session&, bool holds_still) = nullptr;
  // Its part of a saved workspace.
  void (*record)(const Session&, SavedWorkspace&) = nullptr;
  void (*restore)(Session&, const SavedWorkspace&) = nullptr;
};

// Once, before any of the rest.
void register_features(std::vector<Feature> features);
std::span<const Feature> all_features();
// In the order of their places.
std::span<const Tab> all_tabs();
std::span<const Section> all_sections();

// Null if the drawer is closed.
const Tab* open_tab(const Session& session);
Activity activity_of(const Session& session);
// Closes the drawer if it shows this tab already.
void toggle_tab(Session& session, std::string_view name);
Action tab_action(const char* menu, const char* name, ImGuiKeyChord key, std::string_view description);

}  // namespace tensorloupe::ui
