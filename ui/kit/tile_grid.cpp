#include "ui/kit/tile_grid.h"

#include <algorithm>
#include <cmath>

#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

struct Geometry {
  float x_of(size_t column) const { return std::floor(left + static_cast<float>(column) * step); }

  float left;
  float step;
  float height;
};

void draw_column_names(const TileGrid& grid, const Geometry& geometry, float top) {
  const auto draw = [&](size_t column, ImU32 color) {
    draw_text({geometry.x_of(column) + geometry.step / 2, top}, {0.5F, 0}, printable(grid.column_name(column)), color,
              Font::small_number);
  };
  const float widest = std::max(text_size(grid.column_name(0), Font::small_number).x,
                                text_size(grid.column_name(grid.columns - 1), Font::small_number).x);
  const auto every = static_cast<size_t>(std::ceil((widest + dp(8)) / geometry.step));
  for (size_t column = 0; column < grid.columns; column += every) {
    const size_t current = grid.current_column.value_or(SIZE_MAX / 2);
    if (std::max(column, current) - std::min(column, current) >= every) draw(column, colors().faint);
  }
  if (grid.current_column) draw(*grid.current_column, colors().accent);
}

void draw_tile(const Tile& tile, ImVec2 min, ImVec2 max) {
  ImDrawList& list = *ImGui::GetWindowDrawList();
  list.AddRectFilled(min, max, tile.color, dp(2));
  if (max.x - min.x > dp(6)) list.AddRect(min, max, faded(colors().text, 0.1F), dp(2));
  if (tile.mark != 0) {
    const float radius = std::clamp((max.y - min.y) / 4, dp(2), dp(3.5F));
    list.AddCircleFilled((min + max) / 2, radius + dp(1.5F), colors().canvas);
    list.AddCircleFilled((min + max) / 2, radius, tile.mark);
  }
  if (tile.is_current) list.AddRect(min - ImVec2(0.5F, 0.5F), max + ImVec2(0.5F, 0.5F), colors().text, dp(2), 0, dp(2));
}

}  // namespace

std::optional<TilePlace> TileGrid::draw(const char* name) const {
  if (rows == 0 || columns == 0) return std::nullopt;
  const ImVec2 corner = ImGui::GetCursorScreenPos();
  const ImVec2 room = ImGui::GetContentRegionAvail() - ImVec2(ImGui::GetStyle().ScrollbarSize + dp(16), dp(18));
  constexpr size_t kMeasuredNames = 100;
  float names = 0;
  for (size_t row = 0; row < std::min(rows, kMeasuredNames); ++row)
    names = std::max(names, text_size(row_name(row), Font::small).x + dp(12));
  names = std::min(names, room.x * 0.4F);
  const Geometry geometry{corner.x + names, std::clamp((room.x - names) / static_cast<float>(columns), 0.01F, dp(72)),
                          std::floor(std::clamp(room.y / static_cast<float>(rows), dp(15), dp(26)))};
  draw_column_names(*this, geometry, corner.y);
  ImGui::SetCursorScreenPos(corner + dp(0, 17));

  std::optional<TilePlace> clicked;
  ImGui::BeginChild(name);
  ImGui::PushStyleVarY(ImGuiStyleVar_ItemSpacing, 0);
  const float gap = geometry.step > dp(5) ? dp(1) : 0;
  ImGuiListClipper clipper;
  for (clipper.Begin(static_cast<int>(rows), geometry.height); clipper.Step();) {
    for (int row = clipper.DisplayStart; row < clipper.DisplayEnd; ++row) {
      const float top = ImGui::GetCursorScreenPos().y;
      ImGui::PushID(row);
      const bool pressed =
          ImGui::InvisibleButton("row", {std::max(geometry.x_of(columns) - corner.x, 1.0F), geometry.height});
      ImGui::PopID();
      const bool is_hovered = ImGui::IsItemHovered();
      const std::string label = row_name(row);
      draw_text({corner.x, top + geometry.height / 2}, {0, 0.5F}, elided(label, names - dp(10), Font::small),
                is_hovered ? colors().text : colors().faint, Font::small);
      for (const Tile& tile : tiles(row)) {
        const ImVec2 min(geometry.x_of(tile.column), top + dp(1));
        const ImVec2 max(std::max(geometry.x_of(tile.column + 1) - gap, min.x + 1), top + geometry.height);
        draw_tile(tile, min, max);
        log_area(fmt("{} {} {}", name, label, tile.column), min, max);
        if (!is_hovered || ImGui::GetMousePos().x < min.x || ImGui::GetMousePos().x >= max.x + gap) continue;
        const TilePlace place{static_cast<size_t>(row), tile.column};
        if (pressed) clicked = place;
        const std::string text = describe(place);
        log_text("tile", text);
        ImGui::BeginTooltip();
        ImGui::PushTextWrapPos(dp(520));
        label_text(text, colors().text);
        ImGui::PopTextWrapPos();
        ImGui::EndTooltip();
      }
    }
  }
  ImGui::PopStyleVar();
  ImGui::EndChild();
  return clicked;
}

ImU32 color_along(const Colormap& map, double place) {
  return to_imgui(
      map.palette[std::lround(std::clamp(std::isnan(place) ? 0 : place, 0.0, 1.0) * (kGradientShades - 1))]);
}

void draw_tile_legend(const Colormap& map, std::string_view low, std::string_view high) {
  ImGui::AlignTextToFramePadding();
  label_text(low, colors().faint, Font::small);
  ImGui::SameLine(0, dp(5));
  ImGui::Dummy({dp(80), ImGui::GetFrameHeight()});
  const ImVec2 start(ImGui::GetItemRectMin().x, (ImGui::GetItemRectMin().y + ImGui::GetItemRectMax().y) / 2 - dp(5));
  const auto width = static_cast<int>(dp(80));
  for (int x = 0; x < width; ++x) {
    const ImVec2 min = start + ImVec2(static_cast<float>(x), 0);
    ImGui::GetWindowDrawList()->AddRectFilled(min, min + ImVec2(1, dp(10)), color_along(map, (x + 0.5) / width));
  }
  ImGui::SameLine(0, dp(5));
  label_text(high, colors().faint, Font::small);
}

}  // namespace tensorloupe::ui
