#include "ui/kit/widgets.h"
#include "ui/shell/parts.h"
#include "ui/state/actions.h"

namespace tensorloupe::ui {
namespace {

void draw_line(std::string_view what, std::string_view how, std::string_view tip) {
  ImGui::Dummy({ImGui::GetContentRegionAvail().x - dp(20), dp(11)});
  log_item(fmt("key {}", what));
  log_text(fmt("key {}", what), how);
  tooltip(tip);
  const float room = ImGui::GetItemRectSize().x - text_size(how, Font::small).x - dp(6);
  draw_text(ImGui::GetItemRectMin(), {0, 0}, cut_off(what, room, Font::label), colors().text, Font::label);
  draw_text({ImGui::GetItemRectMax().x, ImGui::GetItemRectMin().y + dp(1)}, {1, 0}, how, colors().accent, Font::small);
}

void draw_heading(std::string_view text) {
  ImGui::Dummy(dp(0, 2));
  label_text(text, colors().faint, Font::strong);
}

void draw_mouse() {
  draw_heading("Mouse");
  for (const auto& [what, how] : {std::pair("Zoom", "Wheel"),
                                  {"Zoom columns", "Shift+wheel"},
                                  {"Zoom rows", "Ctrl+wheel"},
                                  {"Zoom one axis", "Wheel on its ruler"},
                                  {"Pan", "Drag"},
                                  {"Select", "Shift+drag or right drag"},
                                  {"Set a value", "Double-click"},
                                  {"More", "Right-click"}}) {
    draw_line(what, how, "");
  }
}

constexpr int kHelpColumns = 5;

// So that the columns are about as long, and fit a small screen.
int column_of(std::string_view menu) {
  if (menu == "File" || menu == "Memory") return 0;
  if (menu == "Tensor" || menu == "Go") return 2;
  return menu == "Edit" || menu == "Learn" ? 1 : menu == "View" ? 3 : kHelpColumns - 1;
}

class HelpDialog final : public Dialog {
 public:
  HelpDialog() : Dialog("Keys and mouse", 1400) {}

  void draw(Session& /*session*/) override {
    const int abreast = std::clamp(static_cast<int>(ImGui::GetContentRegionAvail().x / dp(230)), 1, kHelpColumns);
    if (!ImGui::BeginTable("keys", abreast, ImGuiTableFlags_SizingStretchSame)) return;
    for (int column = 0; column < kHelpColumns; ++column) {
      ImGui::TableNextColumn();
      if (column == 0) draw_mouse();
      std::string_view menu;
      for (const Action& action : all_actions()) {
        if (column_of(action.menu) != column || action.key_text().empty()) continue;
        if (std::exchange(menu, action.menu) != action.menu) draw_heading(menu);
        draw_line(action.name, action.key_text(), action.description);
      }
    }
    ImGui::Dummy(dp(0, 12));
    if (button("Close", "Close this.", "Escape", Emphasis::plain, dp(100))) finished = true;
    ImGui::EndTable();
  }
};

}  // namespace

std::unique_ptr<Dialog> make_help_dialog() { return std::make_unique<HelpDialog>(); }

}  // namespace tensorloupe::ui
