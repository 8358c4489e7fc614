#include "ui/state/feature.h"

#include <algorithm>

namespace tensorloupe::ui {
namespace {

struct Registry {
  std::vector<Feature> features;
  std::vector<Action> actions;
  std::vector<Tab> tabs;
  std::vector<Section> sections;
} registry;

}  // namespace

void register_features(std::vector<Feature> features) {
  constexpr auto kMenus =
      std::to_array<std::string_view>({"File", "Edit", "Tensor", "Memory", "Go", "View", "Debug", "Learn", "Help"});
  registry = {std::move(features)};
  for (const Feature& feature : registry.features) {
    std::ranges::copy(feature.actions, std::back_inserter(registry.actions));
    std::ranges::copy(feature.tabs, std::back_inserter(registry.tabs));
    std::ranges::copy(feature.sections, std::back_inserter(registry.sections));
  }
  std::ranges::stable_sort(registry.actions, {},
                           [&](const Action& action) { return std::ranges::find(kMenus, action.menu); });
  std::ranges::sort(registry.tabs, {}, &Tab::place);
  std::ranges::sort(registry.sections, {}, &Section::place);
}

std::span<const Feature> all_features() { return registry.features; }
std::span<const Action> all_actions() { return registry.actions; }
std::span<const Tab> all_tabs() { return registry.tabs; }
std::span<const Section> all_sections() { return registry.sections; }

const Tab* open_tab(const Session& session) {
  const auto tab = std::ranges::find(registry.tabs, session.preferences.tab, &Tab::name);
  return tab == registry.tabs.end() ? nullptr : &*tab;
}

Activity activity_of(const Session& session) {
  return open_tab(session) != nullptr ? open_tab(session)->activity : Activity::looking;
}

void toggle_tab(Session& session, std::string_view name) {
  session.preferences.tab = session.preferences.tab == name ? "" : name;
}

Action tab_action(const char* menu, const char* name, ImGuiKeyChord key, std::string_view description) {
  return {menu,
          name,
          key,
          description,
          has_document,
          [name](Session& session) { toggle_tab(session, name); },
          [name](const Session& session) { return session.preferences.tab == name; }};
}

}  // namespace tensorloupe::ui
