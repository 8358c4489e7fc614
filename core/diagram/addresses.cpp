#include <set>
#include <unordered_map>

#include "core/base/text.h"
#include "core/diagram/cells.h"
#include "core/diagram/diagram.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

using Role = MemoryModel::Role;

constexpr int kWindow = 16;
constexpr int64_t kMostSlotsBelowGrid = 64;

float eased(float t) {
  t = std::clamp(t, 0.0F, 1.0F);
  return t * t * (3 - 2 * t);
}

std::string byte_text(DType dtype, int64_t slot) {
  if (is_block_type(dtype)) {
    const BlockType& type = block_type(dtype);
    return fmt("place {} of block {}, at byte {}", slot % type.elements, with_commas(slot / type.elements),
               with_commas(slot / type.elements * type.bytes));
  }
  const int bits = info(dtype).encoding.bits;
  if (bits < 8) return fmt("so at byte {}, bit {}", with_commas(slot * bits / 8), slot * bits % 8);
  return fmt("so at byte {}×{} = {}", with_commas(slot), bits / 8, with_commas(slot * bits / 8));
}

std::string_view role_name(Role role) {
  return std::array{"in the view", "shared by several cells", "outside the view", "another tensor", "padding"}.at(
      static_cast<size_t>(role));
}

// All but the cells of the view, which have colours of their own.
void draw_role(Sheet& sheet, const Rect& rect, Role role, const std::optional<Element>& value) {
  const Ink& ink = sheet.ink;
  const Rect face = cell_face(rect);
  if (role == Role::outside_view) {
    draw_cell(sheet, rect, ink.well, value);
  } else if (role == Role::neighbour) {
    sheet.outline(face, Paint(ink.accent, 0.55F), 1, 2);
  } else if (role == Role::padding) {
    sheet.hatch(face, Paint(ink.faint, 0.6F));
    sheet.outline(face, ink.line, 1);
  } else if (role == Role::shared) {
    const float radius = std::clamp(rect.height() / 9, 1.5F, 4.0F);
    const Point corner{face.right - radius - 2, face.top + radius + 2};
    sheet.dot(corner, radius + 1, Rgb{0, 0, 0});
    sheet.dot(corner, radius, Rgb{255, 255, 255});
  }
}

class AddressDiagram {
 public:
  explicit AddressDiagram(Sheet& sheet)
      : sheet_(sheet),
        scene_(sheet.scene),
        model_(*scene_.model),
        source_(scene_.transition && !scene_.choices.conceals ? scene_.transition->source() : nullptr),
        progress_(scene_.transition && !scene_.choices.conceals ? scene_.progress : 1) {}

  void draw(Rect area) {
    const float words = area.height() > 300 ? 74 : 52;
    area.cut_bottom(words);
    place(area);
    Rect news = Rect::sized(area.left, memory_area_.bottom, area.width(), words);
    const Rect formula = news.cut_top(30);
    sheet_.heading(grid_area_, "By index", grid_note());
    const CellGrid grid(model_.shape(), scene_.axes, grid_area_, scene_.anchor, kWindow);
    if (scene_.choices.conceals) {
      sheet_.heading(memory_area_, "By address", "");
      sheet_.veil(memory_area_);
    } else {
      draw_memory(grid);
    }
    draw_grid(grid);
    if (scene_.choices.conceals) return;
    if (progress_ >= 1) draw_link(grid);
    draw_formula(formula);
    draw_news(news);
  }

 private:
  const Transition* copy() const { return source_ != nullptr ? &*scene_.transition : nullptr; }

  // Memory keeps its place through a change of view: it depends on the buffer alone.
  void place(Rect area) {
    is_stacked_ = std::max(model_.slots(), source_ != nullptr ? source_->slots() : 0) <= kMostSlotsBelowGrid &&
                  area.height() > 220;
    if (is_stacked_) {
      const float strip =
          std::min(area.height() * (source_ != nullptr ? 0.28F : 0.36F), model_.slots() > 32 ? 132.0F : 94.0F);
      grid_area_ = area.cut_top(std::min(area.height() - strip * (source_ != nullptr ? 2 : 1), 270.0F));
      grid_area_.cut_bottom(12);
      if (source_ != nullptr) source_area_ = area.cut_top(strip);
      memory_area_ = area.cut_top(strip);
      return;
    }
    grid_area_ = area.cut_left(area.width() * 0.45F);
    area.cut_left(16);
    if (source_ != nullptr) source_area_ = area.cut_top(area.height() / 2);
    memory_area_ = area;
  }

  std::string grid_note() const {
    const CellGrid trial(model_.shape(), scene_.axes, {0, 24, grid_area_.width(), grid_area_.height()}, scene_.anchor,
                         kWindow);
    return fmt("{}{} {}", trial.note().empty() ? "" : trial.note() + " of ", info(model_.dtype()).name,
               shape_text(model_.shape()));
  }

  template <class SlotOf>
  Strip strip_for(const MemoryModel& model, Rect area, std::string_view title, const CellGrid& grid, SlotOf slot_of) {
    std::vector<int64_t> wanted;
    for (const CellGrid::Cell& cell : grid.cells()) wanted.push_back(slot_of(cell.index));
    const int64_t first = slot_of(scene_.selection ? scene_.selection->first : scene_.anchor);
    Rect line = area.cut_top(24);
    area.cut_bottom(6);
    Strip strip(model.slots(), area, std::move(wanted), first);
    const std::optional<IndexMap>& map = model.addressing().map();
    const bool keeps_colors = source_ != nullptr && &model == &model_ && scene_.choices.tint == Tint::address;
    sheet_.heading(line, title,
                   fmt("{}{}{}{}", strip.is_whole() ? "" : "only the lines that hold these cells, of ",
                       counted(model.slots(), "slot"), map ? fmt(", as they would lie: {}", map->name()) : "",
                       keeps_colors ? ", in the colours of their old addresses" : ""));
    strip.draw_rulers(sheet_);
    return strip;
  }

  // Leaves the cells of the view empty unless `is_filled`.
  void draw_slots(const MemoryModel& model, const Strip& strip, const Tinter& tinter, bool is_filled) {
    for (const auto& [slot, rect] : strip.cells()) {
      const Role role = model.role_of(slot);
      roles_.insert(role);
      const bool is_used = role == Role::in_view || role == Role::shared;
      const std::optional<Element> value =
          is_used || role == Role::outside_view ? sheet_.value_at(model, slot) : std::nullopt;
      const std::vector<Index> users = is_used ? model.addressing().indices_at(slot, 1) : std::vector<Index>();
      if (is_used && is_filled) draw_cell(sheet_, rect, tinter.color(users.front(), slot, value), value);
      if (is_used && !is_filled) sheet_.outline(cell_face(rect), sheet_.ink.line, 1, 2);
      draw_role(sheet_, rect, role, value);
      if (&model == &model_)
        sheet_.targets.push_back({rect, {is_used ? std::optional(users.front()) : std::nullopt, slot}});
    }
  }

  void draw_memory(const CellGrid& grid) {
    const auto own_slot = [&](const Index& index) { return model_.addressing().slot_of(index); };
    const Tinter tinter(sheet_, model_, grid, copy());
    const bool is_copy = source_ != nullptr || model_.copied_from();
    strip_ = strip_for(model_, memory_area_,
                       !is_copy                    ? "By address"
                       : model_.addressing().map() ? "After"
                                                   : "The copy",
                       grid, own_slot);
    draw_slots(model_, *strip_, tinter, source_ == nullptr || progress_ >= 1);
    if (source_ != nullptr) {
      source_strip_ = strip_for(*source_, source_area_, model_.addressing().map() ? "Before" : "Copied from", grid,
                                [&](const Index& index) { return scene_.transition->source_slot(index); });
      const CellGrid old_grid = grid_of(*source_);
      draw_slots(*source_, *source_strip_, Tinter(sheet_, *source_, old_grid), true);
      if (progress_ < 1) draw_flights(tinter);
    }
    if (scene_.choices.shows_sectors) draw_sector_borders();
    if (!scene_.selection) return;
    for (const auto& [slot, rect] : strip_->cells()) {
      const auto is_selected = [&](const Index& index) { return scene_.selection->contains(index); };
      if (std::ranges::any_of(model_.addressing().indices_at(slot, 64), is_selected))
        draw_ring(sheet_, rect, sheet_.ink.accent);
    }
  }

  void draw_sector_borders() {
    const auto sector = [&](int64_t slot) { return bytes_of_slot(model_.dtype(), slot).back() / kSectorBytes; };
    for (const auto& [slot, rect] : strip_->cells()) {
      if (slot > 0 && sector(slot) == sector(slot - 1)) continue;
      const float overhang = rect.height() >= 22 ? 7 : 1;
      sheet_.fill({rect.left - 2.5F, rect.top - overhang, rect.left + 2.5F, rect.bottom + overhang},
                  sheet_.ink.background);
      sheet_.fill({rect.left - 1.5F, rect.top - overhang, rect.left + 1.5F, rect.bottom + overhang},
                  sheet_.ink.warning);
    }
  }

  // The copy fills from its start, each element from wherever it lay.
  void draw_flights(const Tinter& tinter) {
    constexpr float kFlight = 0.3F;
    const auto count = static_cast<float>(strip_->cells().size());
    for (size_t i = 0; i < strip_->cells().size(); ++i) {
      const auto& [slot, rect] = strip_->cells()[i];
      const std::vector<Index> users = model_.addressing().indices_at(slot, 1);
      const float t = eased((progress_ - (1 - kFlight) * static_cast<float>(i) / count) / kFlight);
      if (users.empty() || t <= 0) continue;
      const std::optional<Rect> from = source_strip_->rect_of(scene_.transition->source_slot(users.front()));
      const std::optional<Element> value = sheet_.value_at(model_, slot);
      draw_cell(sheet_, Rect::between(from.value_or(rect), rect, t), tinter.color(users.front(), slot, value), value,
                from ? 1 : t);
    }
  }

  CellGrid grid_of(const MemoryModel& other) const {
    const bool is_alike = other.shape() == model_.shape();
    return {other.shape(), is_alike ? scene_.axes : AxisChoice::usual(other.shape()), grid_area_,
            is_alike ? scene_.anchor : Index(other.shape().size()), kWindow};
  }

  // Where each element was. Those that the view has lost fade out.
  std::unordered_map<int64_t, Rect> draw_old_grid(const CellGrid& grid, float t) {
    const Transition& transition = *scene_.transition;
    const MemoryModel& before = transition.before();
    const CellGrid old_grid = grid_of(before);
    const Tinter tinter(sheet_, before, old_grid);
    std::set<int64_t> staying;
    for (const CellGrid::Cell& cell : grid.cells()) staying.insert(transition.identity(true, cell.index));
    std::unordered_map<int64_t, Rect> places;
    for (const auto& [index, rect] : old_grid.cells()) {
      const int64_t identity = transition.identity(false, index);
      places.try_emplace(identity, rect);
      if (staying.contains(identity)) continue;
      const int64_t slot = before.addressing().slot_of(index);
      const std::optional<Element> value = sheet_.value_at(before, slot);
      draw_cell(sheet_, rect, tinter.color(index, slot, value), value, 1 - eased(2 * progress_));
    }
    old_grid.draw_rulers(sheet_, 1 - eased(3 * t));
    return places;
  }

  void draw_grid(const CellGrid& grid) {
    const float t = eased(progress_);
    const auto old_places = progress_ < 1 ? draw_old_grid(grid, t) : std::unordered_map<int64_t, Rect>();
    grid.draw_rulers(sheet_, eased(3 * t - 2));
    const Tinter tinter(sheet_, model_, grid, copy());
    const bool may_share = !scene_.choices.conceals && may_overlap_itself(model_.addressing().layout());
    for (const auto& [index, place] : grid.cells()) {
      const int64_t slot = model_.addressing().slot_of(index);
      const std::optional<Element> value = sheet_.value_at(model_, slot);
      const auto old = progress_ < 1 ? old_places.find(scene_.transition->identity(true, index)) : old_places.end();
      const Rect rect = old != old_places.end() ? Rect::between(old->second, place, t) : place;
      draw_cell(sheet_, rect, tinter.color(index, slot, value), value, old != old_places.end() ? 1 : t);
      if (may_share && model_.role_of(slot) == Role::shared) draw_role(sheet_, rect, Role::shared, value);
    }
    if (progress_ < 1) return;
    if (scene_.choices.shows_path && !scene_.choices.conceals) {
      draw_path(grid);
      for (const auto& [index, rect] : grid.cells()) {
        const int64_t slot = model_.addressing().slot_of(index);
        const std::optional<Element> value = sheet_.value_at(model_, slot);
        if (value) draw_value(sheet_, rect, tinter.color(index, slot, value), *value, 1, true);
      }
    }
    finish_grid(sheet_, grid);
  }

  // Through the cells by rising address.
  void draw_path(const CellGrid& grid) {
    std::map<int64_t, Point> stops;
    const float side = grid.cells().front().rect.height();
    // Beside the digits, if there are any.
    for (const auto& [index, rect] : grid.cells())
      stops.try_emplace(model_.addressing().slot_of(index), side >= 26 ? rect.at(0.18F, 0.2F) : rect.centre());
    const float width = side >= 26 ? 2 : 1;
    for (const auto& [color, extra] : {std::pair(Rgb{0, 0, 0}, 2.0F), {Rgb{255, 255, 255}, 0.0F}}) {
      const Paint paint(color, extra > 0 ? 0.55F : 1);
      sheet_.dot(stops.begin()->second, 2 * width + extra / 2, paint);
      for (auto to = std::next(stops.begin()); to != stops.end(); ++to) {
        const Point from = std::prev(to)->second;
        if (std::next(to) == stops.end() && extra == 0) {
          sheet_.arrow(from, to->second, paint, width);
        } else {
          sheet_.line(from, to->second, paint, width + extra);
        }
      }
    }
  }

  void draw_arrow(Point from, Point to, Rgb color) {
    sheet_.line(from, to, Paint(sheet_.ink.background, 0.8F), 4.5F);
    sheet_.arrow(from, to, color, 2);
  }

  void draw_link(const CellGrid& grid) {
    const std::optional<Index> focus = scene_.focus();
    const std::optional<int64_t> slot = focus ? model_.addressing().slot_of(*focus) : scene_.hovered.slot;
    const std::optional<Rect> in_memory = slot ? strip_->rect_of(*slot) : std::nullopt;
    if (!in_memory) return;
    const Rgb color = scene_.hovered.index || scene_.hovered.slot ? sheet_.ink.text : sheet_.ink.accent;
    draw_ring(sheet_, *in_memory, color);
    if (!focus) return;
    const std::optional<Rect> old =
        source_strip_ ? source_strip_->rect_of(scene_.transition->source_slot(*focus)) : std::nullopt;
    if (old) {
      draw_ring(sheet_, *old, color);
      draw_arrow(old->at(0.5F, 1), in_memory->at(0.5F, 0), color);
    } else if (const std::optional<Rect> cell = grid.rect_of(*focus)) {
      draw_arrow(is_stacked_ ? cell->at(0.5F, 1) : cell->at(1, 0.5F),
                 is_stacked_ ? in_memory->at(0.5F, 0) : in_memory->at(0, 0.5F), color);
    }
  }

  std::string formula_text() const {
    const Addressing& addressing = model_.addressing();
    const std::optional<Index> focus = scene_.focus();
    if (!focus && !scene_.hovered.slot)
      return "address = " + addressing.formula(std::nullopt) + (addressing.map() ? "" : "   (offset + index×stride)");
    if (!focus) {
      const int64_t slot = *scene_.hovered.slot;
      const Role role = model_.role_of(slot);
      return fmt("address {} is {}", with_commas(slot),
                 role == Role::neighbour ? "in " + model_.neighbour_at(slot)->name : std::string(role_name(role)));
    }
    const int64_t slot = addressing.slot_of(*focus);
    constexpr size_t kMostCounted = 1000;
    const size_t users = addressing.indices_at(slot, kMostCounted).size();
    return fmt("[{}] is at {}, {}{}", join(*focus, ", "), addressing.formula(focus), byte_text(model_.dtype(), slot),
               users > 1 ? fmt(", shared by {}{} cells", users, users == kMostCounted ? " or more" : "") : "");
  }

  void draw_formula(const Rect& line) {
    sheet_.state("formula", line, formula_text(), sheet_.number(19));
    const std::optional<Index> focus = scene_.focus();
    if (const auto value = focus ? sheet_.value_at(model_, model_.addressing().slot_of(*focus)) : std::nullopt)
      sheet_.facts["value"] = plain_text(*value);
  }

  void draw_news(Rect area) {
    Rect line = area.cut_top(22);
    const bool is_one_line = area.height() < 20;
    for (const Role role : roles_) {
      if (role == Role::in_view) continue;
      line.right -= sheet_.text(line.at(1, 0.5F), role_name(role), sheet_.label(13, 1)) + 24;
      const Rect sample = Rect::sized(line.right, line.top + 2, 18, 18);
      if (role == Role::shared) draw_cell(sheet_, sample, category_color(2), std::nullopt);
      draw_role(sheet_, sample, role, std::nullopt);
      sheet_.facts["legend"] += fmt("{}; ", role_name(role));
      line.right -= 14;
    }
    const bool has_news = scene_.transition && (source_ != nullptr || !model_.copied_from());
    if (!has_news && !model_.copied_from()) return;
    const std::string headline = has_news ? scene_.transition->headline() : "A reshape made this view a copy.";
    TextStyle style = sheet_.strong(15);
    style.paint = has_news && source_ == nullptr ? sheet_.ink.accent : sheet_.ink.warning;
    sheet_.state("news", line, headline, style);
    line.cut_left(text_width(headline, style) + 10);
    style = {Face::label, 14, sheet_.ink.text};
    sheet_.state("news detail", is_one_line ? line : area,
                 has_news ? scene_.transition->detail() : model_.reason_for_copy(), style);
  }

  Sheet& sheet_;
  const Scene& scene_;
  const MemoryModel& model_;
  const MemoryModel* source_;  // Of a copy.
  float progress_;
  bool is_stacked_ = false;
  Rect grid_area_, source_area_, memory_area_;
  std::optional<Strip> strip_, source_strip_;
  std::set<Role> roles_;
};

}  // namespace

void draw_addresses(Sheet& sheet, Rect area) { AddressDiagram(sheet).draw(area); }

}  // namespace tensorloupe
