#include "ui/panels/drawer.h"

#include <algorithm>

#include "ui/actions.h"
#include "ui/learn_commands.h"
#include "ui/panels/panels.h"

namespace tensorloupe::ui {
namespace {

// A dot on the tab, for what deserves a look while it is closed.
ImU32 badge_of(const Session& session, Drawer drawer) {
  if (drawer == Drawer::timeline) return session.run.is_watching() ? colors().accent : 0;
  const std::shared_ptr<Document>& document = session.workspace.current().document;
  const CheckedDocument* checked =
      drawer == Drawer::findings && document ? session.checks.result_for(*document) : nullptr;
  if (checked == nullptr || checked->report.findings.empty()) return 0;
  const Severity worst = checked->report.findings.front().severity;
  return worst == Severity::error ? colors().error : worst == Severity::warning ? colors().warning : 0;
}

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
  tabs_.push_back({Drawer::memory, "Memory panel", make_memory_panel()});
  tabs_.push_back({Drawer::findings, "Findings", make_findings_panel()});
  tabs_.push_back({Drawer::map, "Model map", make_model_map_panel()});
  tabs_.push_back({Drawer::compare, "Compare", make_compare_panel()});
  tabs_.push_back({Drawer::quantize, "Quantize", make_quantize_panel()});
  tabs_.push_back({Drawer::timeline, "Timeline", make_timeline_panel()});
  tabs_.push_back({Drawer::live, "Live", make_live_panel()});
  tabs_.push_back({Drawer::metadata, "Metadata", make_metadata_panel()});
}

float DrawerPanel::closed_height() { return std::floor(dp(30)); }

bool DrawerPanel::is_brief(const Session& session) const {
  const auto open = std::ranges::find(tabs_, session.preferences.drawer, &Tab::drawer);
  return open != tabs_.end() && open->panel->is_brief(session);
}

void DrawerPanel::draw(Session& session) {
  const Drawer open = session.viewer.tensor() ? session.preferences.drawer : Drawer::metadata;
  if (session.preferences.is_presenting && diagram_replaces_heatmap(session)) return tabs_.front().panel->draw(session);
  const ImVec2 corner = ImGui::GetWindowPos();
  const ImVec2 inside = ImGui::GetCursorScreenPos();
  ImGui::SetCursorScreenPos({inside.x - dp(10), corner.y});
  float wanted = 0;
  for (const Tab& tab : tabs_) wanted += text_size(title_of(tab.action), Font::label).x + dp(20);
  const float squeeze = std::min((ImGui::GetWindowWidth() - dp(16)) / wanted, 1.0F);
  for (const Tab& tab : tabs_) {
    draw_tab(session, action_named(tab.action), tab.drawer == open, badge_of(session, tab.drawer), squeeze);
    ImGui::SameLine(0, 0);
  }
  ImGui::SetCursorScreenPos({inside.x, corner.y + closed_height() + dp(8)});
  ImGui::Dummy({0, 0});
  ImGui::SetCursorScreenPos({inside.x, corner.y + closed_height() + dp(8)});
  for (const Tab& tab : tabs_) {
    if (tab.drawer != open) continue;
    ImGui::PushID(tab.action);
    tab.panel->draw(session);
    ImGui::PopID();
  }
  ImGui::Dummy({0, 0});
  session.wanted_list_step = 0;
}

void draw_summary(std::string_view log_name, const std::string& text, ImU32 color, float room_to_leave) {
  ImGui::AlignTextToFramePadding();
  const std::string shown = cut_off(text, ImGui::GetContentRegionAvail().x - room_to_leave, Font::label);
  label_text(shown, color);
  if (shown != text) tooltip(printable(text));
  log_text(log_name, text);
}

}  // namespace tensorloupe::ui
