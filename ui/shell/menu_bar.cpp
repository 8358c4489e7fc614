#include "core/document/samples.h"
#include "ui/kit/widgets.h"
#include "ui/shell/parts.h"
#include "ui/state/actions.h"

namespace tensorloupe::ui {
namespace {

void draw_file_submenus(Session& session) {
  const std::vector<std::filesystem::path>& recent = session.workspace.recent().paths();
  if (ImGui::BeginMenu("Open recent", !recent.empty())) {
    for (int i = 0; i < std::ssize(recent); ++i) {
      const std::string text = elided(recent[i].string(), dp(520), Font::label);
      ImGui::PushID(i);
      if (ImGui::Selectable("##path", false, ImGuiSelectableFlags_None, text_size(text, Font::label)))
        session.workspace.open(recent[i]);
      ImGui::PopID();
      draw_text((ImGui::GetItemRectMin() + ImGui::GetItemRectMax()) / 2, {0.5F, 0.5F}, text, colors().text,
                Font::label);
    }
    ImGui::EndMenu();
  }
  if (ImGui::BeginMenu("Open sample")) {
    for (const Sample& sample : all_samples()) {
      const std::string title(sample.title);
      if (ImGui::MenuItem(title.c_str())) session.workspace.add(FromSample{title}, title);
      tooltip(sample.description);
    }
    ImGui::EndMenu();
  }
}

void draw_menu(Session& session, std::string_view menu) {
  for (const Action& action : all_actions()) {
    if (action.menu != menu) continue;
    if (action.starts_group) ImGui::Separator();
    action_menu_item(session, action);
    log_item(fmt("{}/{}", menu, action.name));
    if (std::string_view(action.name) == "Open…") draw_file_submenus(session);
  }
}

}  // namespace

void draw_menu_bar(Session& session) {
  ImGui::PushStyleVar(ImGuiStyleVar_FramePadding, dp(9, 7));
  ImGui::PushStyleVar(ImGuiStyleVar_WindowBorderSize, 0);
  const bool visible = ImGui::BeginMainMenuBar();
  ImGui::PopStyleVar(2);
  if (!visible) return;
  ImGui::PushStyleVar(ImGuiStyleVar_ItemSpacing, dp(14, 8));
  ImGui::SetCursorPosX(dp(6));
  std::string_view previous;
  for (const Action& action : all_actions()) {
    if (std::exchange(previous, action.menu) == action.menu) continue;
    if (ImGui::BeginMenu(action.menu)) {
      draw_menu(session, action.menu);
      ImGui::EndMenu();
    }
    log_item(action.menu);
  }
  if (const Action& recover = action_named("Recover edits…"); recover.is_enabled(session)) {
    ImGui::PushStyleColor(ImGuiCol_Text, colors().warning);
    if (ImGui::MenuItem("A window ended with unsaved work. Recover…")) recover.perform(session);
    ImGui::PopStyleColor();
    log_item("recovery offer");
  }
  ImGui::PopStyleVar();
  ImGui::EndMainMenuBar();
}

}  // namespace tensorloupe::ui
