#include "ui/shell/settings.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"

namespace tensorloupe::ui {
namespace {

struct Switch {
  const char* key;
  bool Preferences::* member;
};

struct Amount {
  const char* key;
  float Preferences::* member;
  double least;
  double most;
};

constexpr auto kSwitches = std::to_array<Switch>({
    {"tensor_list", &Preferences::show_tree},
    {"block_borders", &Preferences::show_block_borders},
    {"ring_outliers", &Preferences::show_landmarks},
    {"line_plot", &Preferences::show_line_plot},
    {"drag_selects", &Preferences::drag_selects},
});

constexpr auto kAmounts = std::to_array<Amount>({
    {"text_scale", &Preferences::zoom, 0.75, 2.5},
    {"tensor_list_width", &Preferences::tree_width, 190, 2000},
    {"inspector_width", &Preferences::inspector_width, 190, 2000},
    {"drawer_share", &Preferences::drawer_share, 0.1, 0.75},
});

Json settings_of(const Session& session) {
  Json settings{{"theme", session.viewer().display().dark_background ? "dark" : "light"}};
  for (const Switch& setting : kSwitches) settings[setting.key] = session.preferences.*setting.member;
  for (const Amount& setting : kAmounts)
    settings[setting.key] = std::round(session.preferences.*setting.member * 1000.0) / 1000;
  return settings;
}

void restore(const Json& stored, Session& session) {
  const Json usual = settings_of(session);
  const auto value_of = [&](const char* key, const char* expected, bool (*suits)(const Json&)) {
    if (!stored.contains(key)) return usual.at(key);
    if (suits(stored.at(key))) return stored.at(key);
    session.jobs.notify(
        fmt("The setting {} must be {}, not {}.", key, expected, printable(dump_json(stored.at(key)).substr(0, 60))),
        true);
    return usual.at(key);
  };
  for (const Switch& setting : kSwitches)
    session.preferences.*setting.member =
        value_of(setting.key, "true or false", [](const Json& value) { return value.is_boolean(); });
  for (const Amount& setting : kAmounts) {
    const double amount = value_of(setting.key, "a number", [](const Json& value) { return value.is_number(); });
    session.preferences.*setting.member = static_cast<float>(std::clamp(amount, setting.least, setting.most));
  }
  DisplaySettings display = session.viewer().display();
  display.dark_background = value_of("theme", R"("dark" or "light")",
                                     [](const Json& value) { return value == "dark" || value == "light"; }) == "dark";
  session.viewer().set_display(display);
}

}  // namespace

Settings::Settings(std::filesystem::path path, Session& session) : file_(std::move(path)) {
  session.jobs.attempt([&] { restore(file_.read(), session); });
  saved_ = settings_of(session);
}

void Settings::save_changes(const Session& session) {
  const Json now = settings_of(session);
  Json changes = Json::object();
  for (const auto& [key, value] : now.items()) {
    if (saved_.at(key) != value) changes[key] = value;
  }
  saved_ = now;
  if (!changes.empty()) file_.change([changes](Json& stored) { stored.update(changes); });
}

}  // namespace tensorloupe::ui
