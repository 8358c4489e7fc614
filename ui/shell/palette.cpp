#include <algorithm>

#include "ui/kit/widgets.h"
#include "ui/shell/parts.h"
#include "ui/state/actions.h"

namespace tensorloupe::ui {
namespace {

class PaletteDialog final : public Dialog {
 public:
  PaletteDialog() : Dialog("Find a command", 520) {}

  void draw(Session& session) override {
    if (!ImGui::IsAnyItemActive() && !ImGui::IsMouseDown(ImGuiMouseButton_Left)) ImGui::SetKeyboardFocusHere();
    ImGui::SetNextItemWidth(-FLT_MIN);
    const bool entered = text_field("Command", query_, "Type part of its name", Font::label);
    if (ImGui::IsItemEdited()) chosen_ = 0;

    const std::vector<const Action*> matches = find_matches(session);
    const auto count = static_cast<int>(matches.size());
    chosen_ += static_cast<int>(ImGui::IsKeyPressed(ImGuiKey_DownArrow)) -
               static_cast<int>(ImGui::IsKeyPressed(ImGuiKey_UpArrow));
    chosen_ = std::clamp(chosen_, 0, std::max(count - 1, 0));
    if (matches.empty()) label_text("No command matches.", colors().faint);
    for (int i = 0; i < count; ++i) {
      const ListRow row = list_row(i, dp(22), i == chosen_);
      tooltip(matches[i]->description);
      draw_text({row.min.x + dp(4), row.middle()}, {0, 0.5F}, matches[i]->name, colors().text, Font::label);
      draw_text({row.max.x - dp(4), row.middle()}, {1, 0.5F}, matches[i]->key_text(), colors().faint, Font::small);
      if (row.clicked || (entered && i == chosen_)) {
        finished = true;
        matches[i]->perform(session);
      }
    }
  }

 private:
  // Names first, then descriptions.
  std::vector<const Action*> find_matches(const Session& session) const {
    constexpr size_t kMostShown = 12;
    const std::string query = lower_case(query_);
    std::vector<const Action*> matches;
    for (const Action& action : all_actions()) {
      if (action.is_enabled(session) && matches_filter(fmt("{} {}", action.name, action.description), query))
        matches.push_back(&action);
    }
    std::ranges::stable_partition(matches, [&](const Action* action) { return matches_filter(action->name, query); });
    matches.resize(std::min(matches.size(), kMostShown));
    return matches;
  }

  std::string query_;
  int chosen_ = 0;
};

}  // namespace

std::unique_ptr<Dialog> make_palette_dialog() { return std::make_unique<PaletteDialog>(); }

}  // namespace tensorloupe::ui
