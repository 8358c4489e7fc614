#include <algorithm>

#include "ui/kit/widgets.h"
#include "ui/shell/parts.h"
#include "ui/state/actions.h"

namespace tensorloupe::ui {

// Errors stay until they are dismissed; the rest go by themselves.
void draw_notices(Session& session) {
  constexpr std::chrono::seconds kLifetime{5};
  constexpr int kMostShown = 4;
  std::list<Jobs::Notice>& notices = session.jobs.notices();
  notices.remove_if(
      [&](const Jobs::Notice& notice) { return !notice.is_error && Clock::now() - notice.posted > kLifetime; });

  const ImVec2 screen = ImGui::GetMainViewport()->Size;
  float bottom = screen.y - dp(44) - session.frame.notice_floor;
  int shown = 0;
  for (auto notice = notices.rbegin(); notice != notices.rend() && shown < kMostShown; ++notice, ++shown) {
    session.frame.has_timer = session.frame.has_timer || !notice->is_error;
    const int64_t waiting = shown == kMostShown - 1 ? std::ssize(notices) - kMostShown : 0;
    const std::string text = waiting > 0 ? fmt("{}\n{} more behind these.", notice->text, waiting) : notice->text;
    const float text_width = std::min({text_size(text, Font::label).x + 1, dp(620), screen.x - dp(120)});
    ImGui::SetNextWindowPos({screen.x / 2, bottom}, ImGuiCond_Always, {0.5F, 1});
    ImGui::PushStyleColor(ImGuiCol_WindowBg, colors().popup);
    ImGui::PushStyleColor(ImGuiCol_Border, notice->is_error ? colors().error : colors().control_hovered);
    ImGui::Begin(fmt("notice {}", shown).c_str(), nullptr,
                 ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_AlwaysAutoResize | ImGuiWindowFlags_NoMove |
                     ImGuiWindowFlags_NoFocusOnAppearing);
    ImGui::PopStyleColor(2);
    ImGui::AlignTextToFramePadding();
    ImGui::PushTextWrapPos(ImGui::GetCursorPosX() + text_width);
    label_text(text, colors().text);
    ImGui::PopTextWrapPos();
    if (shown == 1) log_text("earlier notice", notice->text);
    if (shown == 0) log_text(notice->is_error ? "error" : "notice", notice->text);
    ImGui::SameLine();
    const bool dismissed =
        icon_button("Dismiss", Icon::close, "Dismiss.", notice->is_error ? key_for("Dismiss errors") : "");
    bottom -= ImGui::GetWindowHeight() + dp(8);
    ImGui::End();
    if (dismissed) {
      notices.erase(std::next(notice).base());
      return;
    }
  }
}

}  // namespace tensorloupe::ui
