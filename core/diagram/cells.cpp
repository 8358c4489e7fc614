#include "core/diagram/cells.h"

#include "core/base/text.h"

namespace tensorloupe {
namespace {

constexpr int64_t kMostSlotsInOneGradient = 4608;

float corner_radius(const Rect& rect) { return rect.height() >= 14 ? 3 : 0; }

}  // namespace

std::string plain_text(Element element) {
  const double value = element.value();
  const bool is_whole = !is_complex(element.dtype) && std::abs(value) < 1e7 && value == std::floor(value);
  return is_whole ? fmt("{:.0f}", value) : to_text(element);
}

Rect cell_face(const Rect& rect) {
  const float gap = rect.height() >= 22 ? 2 : rect.height() >= 6 ? 1 : 0;
  return {rect.left + gap / 2, rect.top + gap / 2, rect.right - gap / 2, rect.bottom - gap / 2};
}

void draw_cell(Sheet& sheet, const Rect& rect, Rgb color, const std::optional<Element>& value, float opacity) {
  sheet.fill(cell_face(rect), {color, opacity}, corner_radius(rect));
  if (value) draw_value(sheet, rect, color, *value, opacity, false);
}

void draw_value(Sheet& sheet, const Rect& rect, Rgb color, Element value, float opacity, bool clears_ground) {
  constexpr float kSmallest = 11;
  if (rect.height() < 14) return;
  float size = std::clamp(std::floor(rect.height() * 0.46F), kSmallest, 22.0F);
  const auto room = [&] { return static_cast<size_t>(std::max(rect.width() - 5, 0.0F) * 2 / size); };
  std::string text = plain_text(value);
  if (text.size() > room()) {
    size = std::clamp(std::floor((rect.width() - 5) / 3.5F), kSmallest, size);
    // With fewer characters, a rounded number would mislead.
    if (text.size() > room()) text = room() >= 5 ? fitted_text(value, room()) : "";
  }
  const Rgb letters = color == sheet.ink.well ? sheet.ink.faint : ink_on(color);
  const TextStyle style{Face::number, size, {letters, opacity}, 0.5F};
  if (clears_ground && rect.height() >= 26) {
    const Point half{text_width(text, style) / 2 + 1, size * 0.42F};
    sheet.fill(Rect::sized(rect.centre().x - half.x, rect.centre().y - half.y, 2 * half.x, 2 * half.y), color, 3);
  }
  sheet.text(rect.centre(), text, style);
}

void draw_ring(Sheet& sheet, const Rect& rect, Rgb color) {
  const float width = rect.height() >= 22 ? 2.5F : 1.5F;
  sheet.outline(rect.inset(width - 1), sheet.ink.background, width - 0.5F, corner_radius(rect));
  sheet.outline(rect.inset(-1), color, width, corner_radius(rect) + 1);
}

Tinter::Tinter(Sheet& sheet, const MemoryModel& model, const CellGrid& grid, const Transition* copy)
    : sheet_(sheet),
      copy_(copy),
      shape_(model.shape()),
      all_slots_((copy != nullptr ? *copy->source() : model).slots()) {
  if (all_slots_ <= kMostSlotsInOneGradient) return;
  for (const CellGrid::Cell& cell : grid.cells())
    slots_.push_back(copy != nullptr ? copy->source_slot(cell.index) : model.addressing().slot_of(cell.index));
  std::ranges::sort(slots_);
}

Rgb Tinter::color(const Index& index, int64_t slot, const std::optional<Element>& value) const {
  const Scene& scene = sheet_.scene;
  const Rgb plain = mixed(sheet_.ink.well, sheet_.ink.faint, 0.35F);
  const auto share = [](int64_t place, int64_t count) {
    return count > 1 ? static_cast<double>(place) / (count - 1) : 0;
  };
  // A grid from before a change of rank has other axes.
  const AxisChoice axes = shape_ == scene.model->shape() ? scene.axes : AxisChoice::usual(shape_);
  switch (scene.choices.tint) {
    case Tint::value:
      return value && scene.coloring ? scene.coloring->color(value->value()) : plain;
    case Tint::address:
      if (scene.choices.conceals) return plain;
      if (copy_ != nullptr) slot = copy_->source_slot(index);
      return rank_color(slots_.empty()
                            ? share(slot, all_slots_)
                            : share(std::ranges::lower_bound(slots_, slot) - slots_.begin(), std::ssize(slots_)));
    case Tint::row:
      return category_color(axes.row_axis < 0 ? 0 : index[axes.row_axis]);
    case Tint::slice:
      break;
  }
  int64_t slice = 0;
  for (int axis = 0; axis < std::ssize(index); ++axis) {
    if (axis != axes.row_axis && axis != axes.column_axis) slice = slice * shape_[axis] + index[axis];
  }
  return category_color(slice);
}

void finish_grid(Sheet& sheet, const CellGrid& grid) {
  const Scene& scene = sheet.scene;
  const Addressing& addressing = scene.model->addressing();
  std::optional<int64_t> hovered = scene.hovered.slot;
  if (scene.hovered.index) hovered = addressing.slot_of(*scene.hovered.index);
  for (const CellGrid::Cell& cell : grid.cells()) {
    sheet.targets.push_back({cell.rect, {.index = cell.index}});
    const bool is_alias = scene.selection && !scene.choices.conceals &&
                          addressing.slot_of(cell.index) == addressing.slot_of(scene.selection->first);
    if (is_alias || (scene.selection && scene.selection->contains(cell.index)))
      draw_ring(sheet, cell.rect, sheet.ink.accent);
  }
  for (const CellGrid::Cell& cell : grid.cells()) {
    // All that share the slot, unless that would give an answer away.
    const bool is_lit =
        scene.choices.conceals ? scene.hovered.index == cell.index : hovered == addressing.slot_of(cell.index);
    if (is_lit) draw_ring(sheet, cell.rect, sheet.ink.text);
  }
}

}  // namespace tensorloupe
