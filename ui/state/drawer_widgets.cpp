#include "ui/state/drawer_widgets.h"

namespace tensorloupe::ui {

void draw_summary(std::string_view log_name, const std::string& text, ImU32 color, float room_to_leave) {
  ImGui::AlignTextToFramePadding();
  const std::string shown = cut_off(text, ImGui::GetContentRegionAvail().x - room_to_leave, Font::label);
  label_text(shown, color);
  if (shown != text) tooltip(printable(text));
  log_text(log_name, text);
}

}  // namespace tensorloupe::ui
