#pragma once

#include "ui/kit/table.h"
#include "ui/kit/widgets.h"
#include "ui/state/session.h"

namespace tensorloupe::ui {

// In the current line: the progress of a pass over a model, or why it stopped. Returns whether it drew anything.
template <class Scan>
bool draw_scan_state(Session& session, Scan& scan, std::string_view doing) {
  scan.poll(session.frame.deadline);
  if (scan.is_busy()) {
    session.frame.busy = true;
    if (draw_progress_line(doing, scan.fraction())) scan.cancel();
    return true;
  }
  if (!scan.has_failed()) return false;
  if (button("Start again", "Read the tensors again.")) scan.try_again();
  ImGui::SameLine();
  label_text(cut_off(scan.error(), ImGui::GetContentRegionAvail().x, Font::label), colors().warning);
  tooltip(scan.error());
  log_text("scan error", scan.error());
  return true;
}

// One line that fits, beside controls.
void draw_summary(std::string_view log_name, const std::string& text, ImU32 color, float room_to_leave = 0);

}  // namespace tensorloupe::ui
