#include <algorithm>

#include "core/document/samples.h"
#include "ui/kit/widgets.h"
#include "ui/shell/parts.h"
#include "ui/state/actions.h"
#include "ui/state/thumbnails.h"

namespace tensorloupe::ui {
namespace {

class WelcomePanel final : public Panel {
 public:
  void draw(Session& session) override {
    const ImVec2 room = ImGui::GetContentRegionAvail();
    const float width = std::min(room.x, dp(860));
    const float height = dp(452) + dp(28) * static_cast<float>(recent_count(session));
    ImGui::SetCursorPos(ImGui::GetCursorPos() +
                        ImVec2(std::floor((room.x - width) / 2), std::floor(std::max(0.0F, (room.y - height) * 0.4F))));
    ImGui::BeginChild("column", {width, 0}, ImGuiChildFlags_AutoResizeY);
    draw_heading(session);
    draw_samples(session, width);
    draw_recent(session);
    ImGui::EndChild();
    thumbnails_.sweep();
  }

 private:
  static int recent_count(const Session& session) {
    return std::min(5, static_cast<int>(session.workspace.recent().paths().size()));
  }

  static void draw_heading(Session& session) {
    ImGui::Dummy(dp(40, 38));
    draw_icon(Icon::loupe, ImGui::GetItemRectMin() + dp(20, 20), dp(38), colors().accent);
    ImGui::SameLine(0, dp(10));
    label_text("Tensorloupe", colors().text, Font::hero);
    wrapped_text("See every value of a tensor. Drop a weight file on this window, or raw data, or a folder of shards.",
                 colors().faint);
    wrapped_text("Or send it one from Python, with tensorloupe.show(x) or tensorloupe.watch(model).", colors().faint);
    ImGui::Dummy(dp(0, 8));
    action_button(session, "Open…", nullptr, dp(130), true);
    ImGui::SameLine();
    action_button(session, "New tensor…", nullptr, dp(130));
    ImGui::SameLine();
    action_button(session, "Lessons…", nullptr, dp(130));
    continue_line(dp(170), ImGui::GetStyle().ItemSpacing.x);
    action_button(session, "Type a kernel's index", nullptr, dp(170));
    ImGui::Dummy(dp(0, 20));
  }

  void draw_samples(Session& session, float width) {
    const std::span<const Sample> samples = all_samples();
    while (files_.size() < samples.size()) files_.push_back(samples[files_.size()].make());
    label_text("Samples", colors().text, Font::strong);
    const float gap = dp(16);
    const float side = std::floor((width + gap) / static_cast<float>(samples.size()) - gap);
    for (size_t i = 0; i < samples.size(); ++i) {
      const std::string title(samples[i].title);
      if (i > 0) ImGui::SameLine(0, gap);
      if (ImGui::InvisibleButton(title.c_str(), {side, side + dp(46)})) session.workspace.add(FromSample{title}, title);
      log_item(title);
      const ImVec2 corner = ImGui::GetItemRectMin();
      thumbnails_.draw(session, {0, i}, files_[i].tensors.front().tensor, corner, side);
      const bool hovered = ImGui::IsItemHovered();
      if (hovered) ImGui::SetMouseCursor(ImGuiMouseCursor_Hand);
      ImGui::GetWindowDrawList()->AddRect(corner, corner + ImVec2(side, side),
                                          hovered ? colors().accent : colors().line, dp(4), 0, dp(hovered ? 2 : 1));
      draw_text(corner + ImVec2(0, side + dp(8)), {}, title, hovered ? colors().accent : colors().text, Font::label);
      draw_text(corner + ImVec2(0, side + dp(28)), {}, elided(samples[i].description, side, Font::small),
                colors().faint, Font::small);
    }
  }

  static void draw_recent(Session& session) {
    if (recent_count(session) == 0) return;
    ImGui::Dummy(dp(0, 14));
    label_text("Recent", colors().text, Font::strong);
    for (int i = 0; i < recent_count(session); ++i) {
      const std::filesystem::path& path = session.workspace.recent().paths()[i];
      const ListRow row = list_row(i, dp(22), false);
      log_item("recent " + path.filename().string());
      const float half = (row.max.x - row.min.x) / 2;
      draw_text({row.min.x, row.middle()}, {0, 0.5F}, elided(path.filename().string(), half, Font::label),
                colors().accent, Font::label);
      draw_text({row.max.x, row.middle()}, {1, 0.5F}, elided(path.parent_path().string(), half - dp(16), Font::small),
                colors().faint, Font::small);
      if (row.clicked) session.workspace.open(path);
    }
  }

  std::vector<TensorFile> files_;
  Thumbnails thumbnails_;
};

}  // namespace

std::unique_ptr<Panel> make_welcome_panel() { return std::make_unique<WelcomePanel>(); }

}  // namespace tensorloupe::ui
