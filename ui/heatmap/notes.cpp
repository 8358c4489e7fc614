#include <algorithm>

#include "ui/heatmap/overlays.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {

void draw_notes(const Canvas& canvas, const Viewer& viewer) {
  ImDrawList& list = *ImGui::GetWindowDrawList();
  const Plane& plane = viewer.plane();
  for (const CellNote& note : viewer.tensor().document->notes()) {
    const std::optional<Index> index =
        note.tensor == viewer.tensor().id ? viewer.state().view.index_in_view(note.cell) : std::nullopt;
    // It may be in another slice.
    if (!index || plane.index_at(plane.point_of(*index)) != *index) continue;
    const PlanePoint point = plane.point_of(*index);
    const ImVec2 pin = canvas.corner_of({point.row, point.column + 1});
    if (pin.x < canvas.min.x || pin.x > canvas.max.x + 1 || pin.y < canvas.min.y - 1 || pin.y > canvas.max.y) continue;
    const std::string text = cut_off(note.text, std::min(dp(280), canvas.max.x - canvas.min.x - dp(16)), Font::small);
    const ImVec2 size = text_size(text, Font::small) + dp(12, 6);
    const ImVec2 corner(
        pin.x + dp(8) + size.x <= canvas.max.x ? pin.x + dp(8) : std::max(pin.x - dp(8) - size.x, canvas.min.x),
        pin.y - dp(6) - size.y >= canvas.min.y ? pin.y - dp(6) - size.y : pin.y + dp(6));
    list.AddRectFilled(corner, corner + size, faded(colors().popup, 0.94F), dp(4));
    list.AddRect(corner, corner + size, colors().warning, dp(4));
    draw_text(corner + dp(6, 3), {}, text, colors().text, Font::small);
    list.AddCircleFilled(pin, dp(5), colors().popup);
    list.AddCircleFilled(pin, dp(3.5F), colors().warning);
    log_text(fmt("note {}", join(note.cell, ",")), note.text);
  }
}

}  // namespace tensorloupe::ui
