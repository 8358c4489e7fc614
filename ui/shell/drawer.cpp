#include "ui/shell/drawer.h"

#include <algorithm>

#include "ui/features/learn/learn.h"
#include "ui/kit/widgets.h"
#include "ui/shell/parts.h"
#include "ui/state/fetch_consent.h"

namespace tensorloupe::ui {
namespace {

std::string_view title_of(std::string_view action_name) { return action_name.substr(0, action_name.find(" panel")); }

// `squeeze` is 1 if all the tabs fit.
void draw_tab(Session& session, const Action& action, bool is_open, ImU32 badge, float squeeze) {
  const float margin = dp(squeeze < 1 ? 5 : 10);
  const float whole = text_size(title_of(action.name), Font::label).x;
  const float room = is_open ? whole : std::min(whole, (whole + dp(20)) * squeeze - 2 * margin);
  const std::string title = cut_off(title_of(action.name), room + 1, Font::label);
  const float width = room + 2 * margin + dp(badge != 0 ? 12 : 0);
  const bool pressed = ImGui::InvisibleButton(action.name, {width, DrawerPanel::closed_height()});
  const ImVec2 min = ImGui::GetItemRectMin();
  const ImVec2 max = ImGui::GetItemRectMax();
  const float middle = (min.y + max.y) / 2;
  draw_text({min.x + margin, middle}, {0, 0.5F}, title,
            is_open || ImGui::IsItemHovered() ? colors().text : colors().faint, Font::label);
  ImDrawList& list = *ImGui::GetWindowDrawList();
  if (is_open) list.AddRectFilled({min.x + margin, max.y - dp(3)}, {max.x - margin, max.y - dp(1)}, colors().accent);
  if (badge != 0) list.AddCircleFilled({max.x - margin - dp(3), middle}, dp(3), badge);
  log_item(fmt("{} tab", title_of(action.name)));
  tooltip(action.description, action.key_text());
  if (pressed) action.perform(session);
}

}  // namespace

DrawerPanel::DrawerPanel() {
  for (const Tab& tab : all_tabs()) panels_.push_back(tab.make());
}

float DrawerPanel::closed_height() { return std::floor(dp(30)); }

bool DrawerPanel::is_brief(const Session& session) const {
  const Tab* open = open_tab(session);
  return open != nullptr && panels_[open - all_tabs().data()]->is_brief(session);
}

void DrawerPanel::draw(Session& session) {
  const Tab* open = session.viewer().tensor() ? open_tab(session) : &all_tabs().back();
  if (session.preferences.is_presenting && diagram_replaces_heatmap(session)) return panels_.front()->draw(session);
  const ImVec2 corner = ImGui::GetWindowPos();
  const ImVec2 inside = ImGui::GetCursorScreenPos();
  ImGui::SetCursorScreenPos({inside.x - dp(10), corner.y});
  float wanted = 0;
  for (const Tab& tab : all_tabs()) wanted += text_size(title_of(tab.name), Font::label).x + dp(20);
  const float squeeze = std::min((ImGui::GetWindowWidth() - dp(16)) / wanted, 1.0F);
  for (const Tab& tab : all_tabs()) {
    draw_tab(session, action_named(tab.name), &tab == open, tab.badge != nullptr ? tab.badge(session) : 0, squeeze);
    ImGui::SameLine(0, 0);
  }
  ImGui::SetCursorScreenPos({inside.x, corner.y + closed_height() + dp(8)});
  ImGui::Dummy({0, 0});
  ImGui::SetCursorScreenPos({inside.x, corner.y + closed_height() + dp(8)});
  const bool reads_all =
      open != nullptr && (open->activity == Activity::checking || open->activity == Activity::quantizing);
  if (open != nullptr &&
      !(reads_all && session.get<FetchConsent>().draw_offer(std::array{session.workspace.current().document}))) {
    ImGui::PushID(open->place);
    panels_[open - all_tabs().data()]->draw(session);
    ImGui::PopID();
  }
  ImGui::Dummy({0, 0});
  session.requests.list_step = 0;
}

}  // namespace tensorloupe::ui
