#include "core/diagram/sheet.h"

#include <array>

namespace tensorloupe {

Ink Ink::on_paper() {
  return {{255, 255, 255}, {236, 238, 242}, {200, 205, 214}, {20, 22, 28},
          {90, 98, 114},   {21, 105, 214},  {190, 105, 0},   {204, 40, 48}};
}

Pointee Sheet::Target::at(Point point) const {
  const auto step = [](float share, int64_t count) {
    return std::clamp<int64_t>(static_cast<int64_t>(share * count), 0, count - 1);
  };
  Pointee found = pointee;
  if (!found.place) return found;
  found.place->front() += step((point.y - rect.top) / rect.height(), rows);
  found.place->back() += step((point.x - rect.left) / rect.width(), columns);
  return found;
}

std::optional<Element> Sheet::read(const LazyStorage::Pointer& storage, DType dtype, int64_t offset) {
  auto wish =
      std::ranges::find_if(wishes_, [&](const Wish& old) { return old.storage == storage && old.dtype == dtype; });
  if (wish == wishes_.end()) wish = wishes_.insert(wish, {storage, dtype});
  wish->offsets.push_back(offset);
  return scene.readings ? scene.readings->find(storage, dtype, offset) : std::nullopt;
}

std::optional<Element> Sheet::value_at(const MemoryModel& model, int64_t slot) {
  const std::optional<int64_t> offset = model.offset_of(slot);
  return offset ? read(model.buffer().storage, model.dtype(), *offset) : std::nullopt;
}

std::vector<Wish> Sheet::wishes() const {
  std::vector<Wish> sorted = wishes_;
  for (Wish& wish : sorted) {
    std::ranges::sort(wish.offsets);
    wish.offsets.erase(std::ranges::unique(wish.offsets).begin(), wish.offsets.end());
  }
  return sorted;
}

void Sheet::heading(Rect& area, std::string_view title, std::string_view note) {
  Rect line = area.cut_top(24);
  line.cut_left(text_within(line.at(0, 0.4F), title, strong(), line.width()) + 10);
  text_within(line.at(0, 0.4F), note, label(), line.width());
}

void Sheet::state(const std::string& fact, const Rect& line, const std::string& text, const TextStyle& style) {
  text_within(line.at(style.align, 0.5F), text, style, line.width());
  facts[fact] = text;
}

void Sheet::veil(const Rect& area) {
  fill(area, Paint(ink.well, 0.6F), 8);
  text_within(area.centre(), "Hidden until you answer", label(15, 0.5F), area.width());
  facts["veil"] = "shown";
}

Rgb mixed(Rgb a, Rgb b, float share_of_b) {
  const auto mix = [&](float from, float to) {
    return static_cast<uint8_t>(std::lround(std::lerp(from, to, share_of_b)));
  };
  return {mix(a.red, b.red), mix(a.green, b.green), mix(a.blue, b.blue)};
}

Rgb ink_on(Rgb background) { return background.is_light() ? Rgb{16, 18, 22} : Rgb{255, 255, 255}; }

Rgb category_color(int64_t number) {
  // Red, green and blue come first, for the channels of an image. Neighbours differ in lightness too.
  constexpr auto kColors = std::to_array<Rgb>({{214, 92, 84},
                                               {128, 200, 140},
                                               {66, 125, 214},
                                               {236, 196, 92},
                                               {140, 98, 196},
                                               {112, 206, 214},
                                               {160, 110, 70},
                                               {236, 160, 196}});
  return kColors.at(static_cast<size_t>(number) % kColors.size());
}

Rgb rank_color(double share) {
  // The darkest shades would vanish on a dark background.
  static const Coloring coloring{{.low = -0.18, .high = 1}, &colormap_named("viridis")};
  return coloring.color(share);
}

}  // namespace tensorloupe
