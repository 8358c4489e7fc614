#include "ui/kit/table.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

// One more than there are columns. One that is left out has no width.
std::vector<float> column_edges(std::span<const TableColumn> columns, float left, float width) {
  float fixed = 0;
  float optional = 0;
  float shares = 0;
  for (const TableColumn& column : columns)
    (column.width < 0 ? shares : column.is_optional ? optional : fixed) += std::abs(column.width);
  const auto flexible = std::ranges::count_if(columns, [](const TableColumn& column) { return column.width < 0; });
  const bool has_all = width - dp(fixed + optional) >= dp(190) * static_cast<float>(flexible);
  const float room = std::max(width - dp(fixed + (has_all ? optional : 0)), dp(120));
  std::vector<float> edges{left};
  for (const TableColumn& column : columns) {
    const float own = column.width > 0 ? dp(column.width) : room * -column.width / shares;
    edges.push_back(std::floor(edges.back() + (has_all || !column.is_optional ? own : 0)));
  }
  return edges;
}

// The layer's number tells most, so what comes before it goes first.
std::string short_name(std::string_view name, float width, Font font) {
  std::string whole = elided(name, width, font);
  const size_t digit = name.find_first_of("0123456789");
  if (whole == name || digit == std::string_view::npos || digit < 2 || name[digit - 1] != '.') return whole;
  return elided(fmt("…{}", name.substr(digit)), width, font);
}

// Returns whether all of it fits.
bool draw_cell(const TableColumn& column, float left, float right, float middle, const TableCell& cell) {
  const float gap = dp(12);
  const bool is_number = column.holds == TableColumn::kNumber;
  const std::string text =
      (column.holds == TableColumn::kSentence ? cut_off : short_name)(cell.text, right - left - gap, cell.font);
  draw_text({is_number ? right - gap : left, middle}, {is_number ? 1.0F : 0.0F, 0.5F}, text, cell.color, cell.font);
  return text == cell.text;
}

std::string row_text(std::span<const TableCell> cells, std::string_view separator) {
  std::vector<std::string> texts;
  for (const TableCell& cell : cells) {
    if (!cell.text.empty()) texts.push_back(printable(cell.text));
  }
  return join(texts, separator);
}

}  // namespace

std::optional<size_t> Table::draw(const char* name, std::span<const TableColumn> columns, size_t rows,
                                  const Cells& cells, int step) {
  if (chosen >= rows) chosen.reset();
  std::optional<size_t> picked;
  if (step != 0 && rows > 0) picked = chosen ? (*chosen + rows + step) % rows : step > 0 ? 0 : rows - 1;
  const float height = dp(24);
  const ImVec2 corner = ImGui::GetCursorScreenPos();
  const std::vector<float> edges =
      column_edges(columns, corner.x + dp(4), ImGui::GetContentRegionAvail().x - ImGui::GetStyle().ScrollbarSize);
  if (std::ranges::any_of(columns, [](const TableColumn& column) { return *column.title != '\0'; })) {
    for (size_t i = 0; i < columns.size(); ++i)
      draw_cell(columns[i], edges[i], edges[i + 1], corner.y + dp(7), {columns[i].title, colors().faint, Font::small});
    ImGui::Dummy(dp(0, 12));
  }
  const std::string whole = spells_out_chosen && chosen ? printable(cells(*chosen).back().text) : "";
  const bool is_cut =
      !whole.empty() && text_size(whole, Font::label).x > edges.back() - edges[cells(*chosen).size() - 1] - dp(12);
  const float below =
      is_cut ? ImGui::CalcTextSize(whole.c_str(), nullptr, false, ImGui::GetContentRegionAvail().x).y + dp(6) : 0;
  ImGui::BeginChild(name, {0, std::max(ImGui::GetContentRegionAvail().y - below, height)});
  ImGui::PushStyleVarY(ImGuiStyleVar_ItemSpacing, 0);
  // The list shrinks a frame after the choice, which may hide the row.
  if (const bool has_shrunk = std::exchange(below_, below) < below; picked || has_shrunk) {
    const float top = static_cast<float>(picked.value_or(chosen.value_or(0))) * height;
    ImGui::SetScrollY(std::max(std::min(ImGui::GetScrollY(), top), top + height - ImGui::GetWindowHeight()));
  }
  ImGuiListClipper clipper;
  for (clipper.Begin(static_cast<int>(rows), height); clipper.Step();) {
    for (int i = clipper.DisplayStart; i < clipper.DisplayEnd; ++i) {
      const ListRow row = list_row(i, height, chosen == static_cast<size_t>(i));
      if (row.clicked) picked = i;
      const std::vector<TableCell> line = cells(i);
      log_item(fmt("{} {}", name, i));
      log_text(fmt("{} {}", name, i), row_text(line, " | "));
      std::vector<TableCell> cut;
      for (size_t c = 0; c < line.size(); ++c) {
        const bool spans_more =
            c + 1 == line.size() && line.size() < columns.size() && columns.back().holds == TableColumn::kSentence;
        if (!draw_cell(spans_more ? columns.back() : columns[c], edges[c],
                       c + 1 < line.size() ? edges[c + 1] : edges.back(), row.middle(), line[c]))
          cut.push_back(line[c]);
      }
      if (decorate) decorate(i, edges, row.middle());
      if (ImGui::IsItemHovered()) tooltip(row_text(cut, "\n"));
    }
  }
  ImGui::PopStyleVar();
  ImGui::EndChild();
  if (is_cut) {
    wrapped_text(whole, colors().text);
    log_text(fmt("{} in full", name), whole);
  }
  if (picked) chosen = picked;
  return picked;
}

bool draw_progress_line(std::string_view label, double fraction) {
  ImGui::AlignTextToFramePadding();
  label_text(label, colors().text, Font::small);
  ImGui::SameLine();
  ImGui::Dummy({dp(120), ImGui::GetFrameHeight()});
  const ImVec2 min(ImGui::GetItemRectMin().x, (ImGui::GetItemRectMin().y + ImGui::GetItemRectMax().y) / 2 - dp(2));
  ImDrawList& list = *ImGui::GetWindowDrawList();
  list.AddRectFilled(min, min + dp(120, 4), colors().control, dp(2));
  list.AddRectFilled(min, min + dp(120 * static_cast<float>(fraction), 4), colors().accent, dp(2));
  ImGui::SameLine(0, dp(2));
  return icon_button("Stop reading", Icon::close, "Stop this.");
}

}  // namespace tensorloupe::ui
