#include <algorithm>

#include "core/derive/axes.h"
#include "core/formats/distributed/chunks.h"
#include "core/tensor/block_types.h"
#include "ui/heatmap/overlays.h"
#include "ui/kit/frame_log.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

// Light within dark, so that it shows on any colour.
void draw_box(ImVec2 min, ImVec2 max, ImU32 color) {
  ImDrawList& list = *ImGui::GetWindowDrawList();
  // It stands back from a thin line, which it would otherwise cover.
  const ImVec2 gap = dp(max.x - min.x < dp(5) ? 4 : 1, max.y - min.y < dp(5) ? 4 : 1);
  list.AddRect(min - gap, max + gap, IM_COL32(0, 0, 0, 220), 0, 0, dp(4));
  list.AddRect(min - gap, max + gap, color, 0, 0, dp(2));
}

void draw_lines(const Canvas& canvas, int64_t every_rows, int64_t every_columns, ImU32 color, float thickness) {
  ImDrawList& list = *ImGui::GetWindowDrawList();
  const ImVec2 min = canvas.content_min();
  const ImVec2 max = canvas.content_max();
  const float before = std::floor(thickness / 2);
  const auto for_each_line = [](const AxisCamera& axis, int64_t every, const auto& draw_at) {
    for (int64_t edge = (axis.first_visible() / every + 1) * every; edge < axis.end_visible(); edge += every)
      draw_at(static_cast<double>(edge));
  };
  for_each_line(canvas.camera.x(), every_columns, [&](double column) {
    list.AddRectFilled({canvas.screen_x(column) - before, min.y}, {canvas.screen_x(column) - before + thickness, max.y},
                       color);
  });
  for_each_line(canvas.camera.y(), every_rows, [&](double row) {
    list.AddRectFilled({min.x, canvas.screen_y(row) - before}, {max.x, canvas.screen_y(row) - before + thickness},
                       color);
  });
}

}  // namespace

int draw_borders_of(const Canvas& canvas, const Viewer& viewer, const Layout& layout, int64_t elements,
                    BorderStyle style) {
  const auto [color, thickness, may_hide_values] = style;
  const std::optional<BlockBorders> borders = borders_in(layout, elements);
  if (!borders || (borders->axis != viewer.axes().column_axis && borders->axis != viewer.axes().row_axis)) return 0;
  const bool upright = borders->axis == viewer.axes().column_axis;
  if (viewer.plane().order(!upright) != nullptr) return 0;
  const AxisCamera& axis = upright ? canvas.camera.x() : canvas.camera.y();
  const int64_t tile = upright ? viewer.plane().tile_width() : viewer.plane().tile_height();
  if (canvas.to_units(static_cast<double>(std::min(borders->every, tile)) / axis.step) < dp(may_hide_values ? 6 : 14))
    return 0;
  const ImVec2 min = canvas.content_min();
  const ImVec2 max = canvas.content_max();
  const float cell = upright ? canvas.cell_size().x : canvas.cell_size().y;
  const float reach = cell >= 2 * thickness || may_hide_values ? 1e6F : dp(7);
  const auto segment = [&](float at, float from, float to) {
    ImGui::GetWindowDrawList()->AddRectFilled(upright ? ImVec2(at, from) : ImVec2(from, at),
                                              upright ? ImVec2(at + thickness, to) : ImVec2(to, at + thickness), color);
  };
  const float near = upright ? min.y : min.x;
  const float far = upright ? max.y : max.x;
  int drawn = 0;
  for (int64_t start = axis.first_visible() / tile * tile; start < axis.end_visible(); start += tile) {
    const int64_t skipped = std::max<int64_t>(axis.first_visible() - start, 0) / borders->every * borders->every;
    for (int64_t edge = borders->first + skipped; edge < std::min(tile, axis.end_visible() - start);
         edge += borders->every) {
      if (start + edge <= axis.first_visible()) continue;
      const auto place = static_cast<double>(start + edge);
      const float at = (upright ? canvas.screen_x(place) : canvas.screen_y(place)) - std::floor(thickness / 2);
      segment(at, near - dp(3), std::min(near + reach, far));
      if (near + reach < far) segment(at, far - reach, far + dp(3));
      ++drawn;
    }
  }
  return drawn;
}

void draw_block_borders(const Canvas& canvas, const Viewer& viewer, const LazyTensor& tensor, int64_t block) {
  if (is_block_type(tensor.dtype)) {
    const BlockType& type = block_type(tensor.dtype);
    block = type.elements;
    if (type.group < block)
      draw_borders_of(canvas, viewer, tensor.layout, type.group, {faded(colors().text, 0.3F), dp(1)});
  }
  if (block == 0) return;
  const float thickness = dp(std::min(canvas.cell_size().x, canvas.cell_size().y) >= dp(8) ? 2 : 1);
  log_text("block borders", std::to_string(draw_borders_of(canvas, viewer, tensor.layout, block,
                                                           {faded(colors().text, 0.85F), thickness})));
}

void draw_rank_borders(const Canvas& canvas, const Viewer& viewer) {
  const Chunking* chunking = viewer.tensor().named().chunking.get();
  const View& view = viewer.tensor_state().view;
  if (chunking == nullptr || chunking->whole != view.source_shape() || viewer.plane().has_tiles()) return;
  AxisOrigins axes;
  for (int axis = 0; axis < std::ssize(chunking->whole); ++axis) axes.emplace_back(AxisOrigin{0, axis});
  axes = origins_through(view, axes);
  const ImVec2 min = canvas.content_min();
  const ImVec2 max = canvas.content_max();
  int drawn = 0;
  for (const bool upright : {true, false}) {
    const int shown = upright ? viewer.axes().column_axis : viewer.axes().row_axis;
    if (shown < 0 || !axes[shown] || viewer.plane().order(!upright) != nullptr) continue;
    const AxisOrigin along = axes[shown].value_or(AxisOrigin());
    std::set<int64_t> starts;
    for (const Chunking::Box& box : chunking->boxes) starts.insert(box.origin[along.axis]);
    const AxisCamera& camera = upright ? canvas.camera.x() : canvas.camera.y();
    // They would cover the picture.
    if (static_cast<double>(chunking->whole[along.axis]) / static_cast<double>(std::abs(along.step)) / camera.step <
        dp(6) * static_cast<double>(starts.size()))
      continue;
    for (const int64_t start : starts) {
      const double edge = std::ceil((static_cast<double>(start - along.start) - 0.5) / static_cast<double>(along.step));
      if (edge <= static_cast<double>(camera.first_visible()) || edge >= static_cast<double>(camera.end_visible()))
        continue;
      const float at = upright ? canvas.screen_x(edge) : canvas.screen_y(edge);
      // Dashed, so that no value is hidden for long.
      const float length = upright ? max.y - min.y : max.x - min.x;
      for (int dash = 0; dp(10) * static_cast<float>(dash) < length; ++dash) {
        const float from = dp(10) * static_cast<float>(dash);
        const float to = std::min(from + dp(6), length);
        ImGui::GetWindowDrawList()->AddRectFilled(upright ? ImVec2(at - 1, min.y + from) : ImVec2(min.x + from, at - 1),
                                                  upright ? ImVec2(at + 1, min.y + to) : ImVec2(min.x + to, at + 1),
                                                  colors().text);
      }
      ++drawn;
    }
  }
  log_text("rank borders", std::to_string(drawn));
}

void draw_borders(const Canvas& canvas, const Plane& plane) {
  const float cell = std::min(canvas.cell_size().x, canvas.cell_size().y);
  if (cell >= dp(20)) draw_lines(canvas, 1, 1, faded(colors().canvas, 0.35F), dp(1));
  // Thinner than a cell, or a line could hide a value.
  if (plane.has_tiles() && cell >= dp(3))
    draw_lines(canvas, plane.tile_height(), plane.tile_width(), colors().control_hovered,
               dp(cell >= dp(20)  ? 5
                  : cell >= dp(6) ? 2
                                  : 1));
  ImGui::GetWindowDrawList()->AddRect(canvas.content_min() - ImVec2(2, 2), canvas.content_max() + ImVec2(2, 2),
                                      colors().line);
}

void draw_landmarks(const Canvas& canvas, const Grid& grid, const Coloring& coloring) {
  if (std::min(canvas.cell_size().x, canvas.cell_size().y) > dp(4)) return;
  const auto middle = [](const Bins& bins, int64_t cell) {
    return static_cast<double>(bins.edge(cell) + bins.edge(cell + 1)) / 2;
  };
  for (const Landmark& mark : grid.landmarks) {
    const ImVec2 centre(canvas.screen_x(middle(grid.key.columns, mark.cell.column)),
                        canvas.screen_y(middle(grid.key.rows, mark.cell.row)));
    if (centre.x < canvas.min.x || centre.y < canvas.min.y || centre.x > canvas.max.x || centre.y > canvas.max.y)
      continue;
    ImGui::GetWindowDrawList()->AddCircle(centre, dp(9), faded(colors().canvas, 0.8F), 0, dp(4));
    ImGui::GetWindowDrawList()->AddCircle(centre, dp(9), to_imgui(coloring.color(mark.value)), 0, dp(2));
  }
}

namespace {

void for_each_rectangle(const Canvas& canvas, const Plane& plane, const Selection& selection,
                        void (*draw)(ImVec2, ImVec2)) {
  const auto [first, last] = plane.corners_of(selection);
  const int64_t height = plane.tile_height();
  const int64_t width = plane.tile_width();
  const auto draw_part = [&](PlanePoint from, PlanePoint to) {
    draw(canvas.corner_of(from), canvas.corner_of({to.row + 1, to.column + 1}));
  };
  const AxisCamera& x = canvas.camera.x();
  const AxisCamera& y = canvas.camera.y();
  constexpr int64_t kMostTiles = 4096;
  const bool whole_tiles = first.row % height == 0 && first.column % width == 0 && last.row % height == height - 1 &&
                           last.column % width == width - 1;
  int64_t cells = 1;
  for (size_t axis = 0; axis < selection.first.size(); ++axis)
    cells *= selection.last[axis] - selection.first[axis] + 1;
  const bool is_rectangle = whole_tiles && (last.row - first.row + 1) * (last.column - first.column + 1) == cells;
  if (!plane.has_tiles() || is_rectangle ||
      (y.end_visible() - y.first_visible()) / height * ((x.end_visible() - x.first_visible()) / width) > kMostTiles) {
    draw_part(first, last);
    return;
  }
  // A box of indices is the same rectangle in each of its tiles.
  for (int64_t top = y.first_visible() / height * height; top < y.end_visible(); top += height) {
    for (int64_t left = x.first_visible() / width * width; left < x.end_visible(); left += width) {
      const PlanePoint from{top + first.row % height, left + first.column % width};
      if (selection.contains(plane.index_at(from)))
        draw_part(from, {top + last.row % height, left + last.column % width});
    }
  }
}

}  // namespace

void draw_outlines(const Canvas& canvas, const Viewer& viewer, std::span<const Slab> boxes) {
  const Plane& plane = viewer.plane();
  const Index corner = plane.index_at({0, 0});
  const Index end = plane.index_at({plane.rows() - 1, plane.columns() - 1});
  int drawn = 0;
  for (const Slab& box : boxes) {
    // Only what is left of it where an axis is scrubbed.
    Selection part{box.origin, box.origin};
    for (size_t axis = 0; axis < corner.size(); ++axis) {
      const bool is_scrubbed = corner[axis] == end[axis];
      part.last[axis] = std::min(box.origin[axis] + box.shape[axis] - 1, is_scrubbed ? corner[axis] : INT64_MAX);
      if (is_scrubbed) part.first[axis] = std::max(box.origin[axis], corner[axis]);
    }
    if (!std::ranges::equal(part.first, part.last, std::less_equal())) continue;
    for_each_rectangle(canvas, plane, part, [](ImVec2 min, ImVec2 max) {
      ImGui::GetWindowDrawList()->AddRect(min - dp(1, 1), max + dp(1, 1), colors().warning, 0, 0, dp(1.5F));
    });
    ++drawn;
  }
  log_text("outlines", std::to_string(drawn));
}

void draw_selection(const Canvas& canvas, const Viewer& viewer, const Selection& selection) {
  for_each_rectangle(canvas, viewer.plane(), selection,
                     [](ImVec2 min, ImVec2 max) { draw_box(min, max, IM_COL32_WHITE); });
}

void draw_unread(const Canvas& canvas, const Grid& grid) {
  if (!grid.unread_from) return;
  const ImVec2 corner =
      canvas.corner_of({grid.key.rows.edge(grid.unread_from->row), grid.key.columns.edge(grid.unread_from->column)});
  const ImVec2 min(std::max(corner.x, canvas.content_min().x), std::max(corner.y, canvas.content_min().y));
  const ImVec2 max = canvas.content_max();
  if (min.x >= max.x || min.y >= max.y) return;
  ImGui::GetWindowDrawList()->AddRectFilled(min, max, colors().control);
  if (max.y - min.y > dp(24))
    draw_text((min + max) / 2, {0.5F, 0.5F}, cut_off("Not read yet", max.x - min.x, Font::label), colors().faint,
              Font::label);
  log_area("unread", min, max);
}

void draw_threads(const Canvas& canvas, const Viewer& viewer, std::span<const ThreadMark> threads) {
  ImDrawList& list = *ImGui::GetWindowDrawList();
  const ImVec2 cell = canvas.cell_size();
  const bool is_large = std::min(cell.x, cell.y) >= dp(14);
  const ImVec2 size(std::max(cell.x, dp(4)), std::max(cell.y, dp(4)));
  std::vector<std::pair<const ThreadMark*, ImVec2>> shown;
  for (const ThreadMark& thread : threads) {
    if (!is_inside(thread.index, viewer.tensor().state().view.shape())) continue;
    const PlanePoint point = viewer.plane().point_of(thread.index);
    if (viewer.plane().index_at(point) == thread.index) shown.emplace_back(&thread, canvas.corner_of(point));
  }
  for (const auto& [thread, corner] : shown) {
    if (!is_large) list.AddRectFilled(corner - dp(1, 1), corner + size + dp(1, 1), IM_COL32(255, 255, 255, 230));
  }
  for (const auto& [thread, corner] : shown) {
    const ImU32 color = to_imgui(thread->color);
    // A large cell keeps its value in sight.
    const ImVec2 end = corner + (is_large ? ImVec2(dp(14), dp(13)) : size);
    list.AddRectFilled(corner, end, color);
    log_area(fmt("thread {}", thread->lane), corner, corner + size);
    if (!is_large) continue;
    list.AddRect(corner + dp(1, 1), corner + size - dp(1, 1), color, 0, 0, dp(2));
    draw_text((corner + end) / 2, {0.5F, 0.5F}, std::to_string(thread->lane),
              thread->color.is_light() ? IM_COL32_BLACK : IM_COL32_WHITE, Font::small_number);
  }
  for (const auto& [thread, corner] : shown) {
    if (thread->is_lit) draw_box(corner, corner + size, colors().accent);
  }
}

void draw_cell_outline(const Canvas& canvas, PlanePoint point) {
  if (std::min(canvas.cell_size().x, canvas.cell_size().y) < dp(6)) return;
  draw_box(canvas.corner_of(point), canvas.corner_of({point.row + 1, point.column + 1}), colors().accent);
}

}  // namespace tensorloupe::ui
