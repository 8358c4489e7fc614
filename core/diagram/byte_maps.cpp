#include "core/base/text.h"
#include "core/diagram/diagram.h"

namespace tensorloupe {
namespace {

// The bytes run through the lines like text.
class MapLines {
 public:
  MapLines(const ByteMap& map, const Rect& area) : map_(map), area_(area) {
    const float wanted = 30.0F * static_cast<float>(map.lanes) + 8;
    const int64_t most = std::max(static_cast<int64_t>(area.height() / wanted), int64_t{1});
    lines_ = std::clamp<int64_t>(std::ssize(map.pieces) / 3, 1, most);
    pitch_ = std::min(area.height() / static_cast<float>(lines_), wanted * 1.6F);
    per_line_ = static_cast<double>(std::max<int64_t>(map.bytes, 1)) / static_cast<double>(lines_);
  }

  int64_t lines() const { return lines_; }
  int64_t bytes_per_pixel() const { return static_cast<int64_t>(per_line_ / area_.width()); }
  int64_t first_byte(int64_t line) const { return std::llround(per_line_ * static_cast<double>(line)); }
  Rect line_rect(int64_t line) const {
    return Rect::sized(area_.left, area_.top + pitch_ * line, area_.width(), pitch_ - 8);
  }

  std::vector<Rect> rects_of(const ByteMap::Piece& piece) const {
    std::vector<Rect> rects;
    const double from = static_cast<double>(piece.bytes.first) / per_line_;
    const double to = static_cast<double>(piece.bytes.end) / per_line_;
    for (auto line = static_cast<int64_t>(from); line < lines_ && static_cast<double>(line) < to; ++line) {
      const Rect whole = line_rect(line);
      const auto x = [&](double place) {
        return whole.at(static_cast<float>(std::clamp(place - line, 0.0, 1.0)), 0).x;
      };
      const float height = whole.height() / static_cast<float>(map_.lanes);
      rects.push_back(Rect::sized(x(from), whole.top + height * piece.lane, std::max(x(to) - x(from), 1.0F), height));
    }
    return rects;
  }

 private:
  const ByteMap& map_;
  Rect area_;
  int64_t lines_;
  float pitch_;
  double per_line_;
};

// The end of a name tells more than its beginning.
void draw_name(Sheet& sheet, const Rect& rect, std::string_view name, Rgb color) {
  const TextStyle style{Face::label, 12, ink_on(color), 0.5F};
  if (rect.width() < 30 || rect.height() < 13) return;
  name = name.substr(name.size() - std::min<size_t>(name.size(), 200));
  constexpr std::string_view kUsual = ".weight";
  if (name.ends_with(kUsual) && text_width(name, style) > rect.width() - 6) name.remove_suffix(kUsual.size());
  std::string_view mark;
  while (!name.empty() && text_width(fmt("{}{}", mark, printable(name)), style) > rect.width() - 4) {
    const size_t dot = name.find('.');
    mark = dot == std::string_view::npos ? "…" : "";
    if (mark.empty()) {
      name.remove_prefix(dot + 1);
    } else {
      pop_character(name);
    }
  }
  sheet.text(rect.centre(), fmt("{}{}", mark, name), style);
}

void draw_map(Sheet& sheet, Rect area, const ByteMap& map) {
  const Scene& scene = sheet.scene;
  sheet.heading(
      area, map.title,
      fmt("{} in {}. Hatched: {}.", counted(std::ssize(map.pieces), "tensor"), short_bytes(map.bytes), map.gaps));
  sheet.facts["maps"] += fmt("{}: {}; ", map.title, map.pieces.size());
  const Rect footer = area.cut_bottom(24);
  area.cut_left(66);
  const MapLines lines(map, area);
  for (int64_t line = 0; line < lines.lines(); ++line) {
    const Rect rect = lines.line_rect(line);
    sheet.hatch(Rect::sized(rect.left, rect.top, rect.width(), rect.height() / static_cast<float>(map.lanes)),
                Paint(sheet.ink.faint, 0.5F));
    sheet.text({rect.left - 6, rect.centre().y}, short_bytes(lines.first_byte(line)),
               {Face::number, 12, sheet.ink.faint, 1});
  }
  const ByteMap::Piece* told = nullptr;
  std::vector<std::pair<Rect, Rgb>> rings;
  int64_t drawn_end = -1;
  for (const ByteMap::Piece& piece : map.pieces) {
    const bool is_hovered = scene.hovered.tensor == piece.tensor;
    if (is_hovered || (piece.tensor == scene.tensor && told == nullptr)) told = &piece;
    // Thousands of tensors may share a pixel.
    const bool is_hidden =
        piece.bytes.length() < lines.bytes_per_pixel() && piece.bytes.end < drawn_end + lines.bytes_per_pixel();
    if (is_hidden && told != &piece) continue;
    drawn_end = piece.bytes.end;
    const std::vector<Rect> rects = lines.rects_of(piece);
    const Rgb color = mixed(category_color(&piece - map.pieces.data()), sheet.ink.background, 0.25F);
    for (const Rect& rect : rects) {
      if (is_hovered || piece.tensor == scene.tensor)
        rings.emplace_back(rect, is_hovered ? sheet.ink.text : sheet.ink.accent);
      sheet.fill(rect, color);
      sheet.targets.push_back({rect, {.tensor = piece.tensor}});
    }
    if (!rects.empty()) draw_name(sheet, *std::ranges::max_element(rects, {}, &Rect::width), piece.name, color);
  }
  for (const auto& [rect, color] : rings) sheet.outline(rect.inset(-3), color, 2.5F, 3);
  if (told == nullptr) return;
  sheet.state("piece", footer,
              fmt("bytes {} to {} ({}): {}  {}", with_commas(told->bytes.first), with_commas(told->bytes.end),
                  short_bytes(told->bytes.length()), told->name, told->kind),
              sheet.number(15));
}

}  // namespace

void draw_byte_maps(Sheet& sheet, Rect area) {
  if (sheet.scene.choices.conceals) return sheet.veil(area);
  if (!sheet.scene.maps) return;
  const std::vector<ByteMap>& maps = *sheet.scene.maps;
  const float height = area.height() / static_cast<float>(maps.size());
  for (const ByteMap& map : maps) draw_map(sheet, area.cut_top(height), map);
}

}  // namespace tensorloupe
