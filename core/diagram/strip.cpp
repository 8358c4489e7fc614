#include <numeric>

#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/diagram/cells.h"

namespace tensorloupe {
namespace {

constexpr int64_t kMostSlotsShown = 4608;
constexpr float kNumberHeight = 17;
constexpr float kLineSpacing = 1.25F;  // Lines stand apart, so that nobody takes them for the rows of a matrix.

std::vector<int64_t> lines_holding(std::vector<int64_t> slots, int per_line, int64_t first, size_t most) {
  for (int64_t& slot : slots) slot /= per_line;
  std::ranges::sort(slots);
  slots.erase(std::ranges::unique(slots).begin(), slots.end());
  if (slots.size() <= most) return slots;
  // By pages, so that lines do not slide away under the pointer.
  const size_t place = std::ranges::lower_bound(slots, first / per_line) - slots.begin();
  const auto start = slots.begin() + static_cast<int64_t>(std::min(place / most * most, slots.size() - most));
  return {start, start + static_cast<int64_t>(most)};
}

}  // namespace

Strip::Strip(int64_t slots, const Rect& area, std::vector<int64_t> wanted, int64_t first) : slots_(slots) {
  if (slots == 0) return;
  float ruler = 10 + 6 * static_cast<float>(with_commas(slots).size());
  const auto cell_for = [&](int per_line, int64_t lines) {
    const float width = std::min((area.width() - ruler) / per_line, 66.0F);
    const float height = numbers_each_ ? area.height() / lines - kNumberHeight : area.height() / lines / kLineSpacing;
    return Point{std::floor(width), std::floor(std::min({height, width, 44.0F}))};
  };
  // On one line if the numbers stay legible, since that is what memory is.
  const bool is_one_line = area.width() / slots >= 22;
  if (is_one_line) {
    per_line_ = static_cast<int>(slots);
    numbers_each_ = true;
    ruler = 0;
  } else if (slots <= kMostSlotsShown) {
    for (const int tried : {32, 64}) {
      if (cell_for(tried, divide_up(slots, tried)).y > cell_for(per_line_, divide_up(slots, per_line_)).y)
        per_line_ = tried;
    }
  }
  std::vector<int64_t> lines;
  if (is_one_line || (slots <= kMostSlotsShown && cell_for(per_line_, divide_up(slots, per_line_)).y >= 4)) {
    lines.resize(divide_up(slots, per_line_));
    std::iota(lines.begin(), lines.end(), 0);
  } else {
    per_line_ = 16;
    lines =
        lines_holding(std::move(wanted), per_line_, first, std::max(static_cast<size_t>(area.height() / 9), size_t{1}));
  }
  Point cell = cell_for(per_line_, std::max<int64_t>(std::ssize(lines), 1));
  cell.y = std::max(cell.y, 2.0F);
  const float pitch = numbers_each_ ? cell.y + kNumberHeight : std::max(std::floor(cell.y * kLineSpacing), cell.y + 1);

  for (size_t i = 0; i < lines.size(); ++i) {
    const float top = std::floor(area.top) + pitch * static_cast<float>(i);
    for (int64_t place = 0; place < per_line_ && lines[i] * per_line_ + place < slots; ++place) {
      cells_.push_back({lines[i] * per_line_ + place,
                        Rect::sized(std::floor(area.left + ruler) + cell.x * place, top, cell.x, cell.y)});
    }
  }
}

std::optional<Rect> Strip::rect_of(int64_t slot) const {
  const auto found = std::ranges::lower_bound(cells_, slot, {}, &Cell::slot);
  return found != cells_.end() && found->slot == slot ? std::optional(found->rect) : std::nullopt;
}

void Strip::draw_rulers(Sheet& sheet) const {
  const TextStyle style{Face::number, numbers_each_ ? 14.0F : 12.0F, sheet.ink.faint, numbers_each_ ? 0.5F : 1};
  float free_from = 0;
  int64_t expected = 0;
  for (const auto& [slot, rect] : cells_) {
    if (numbers_each_) {
      sheet.text({rect.centre().x, rect.bottom + 10}, fmt("{}", slot), style);
    } else if (slot % per_line_ == 0) {
      // Between low lines there is no room for the mark of a gap to pass the numbers.
      const float reach = rect.height() >= 17 ? 14 : 5;
      if (slot != expected)
        sheet.line({rect.left - reach, rect.top - 1.5F}, {rect.left - 1, rect.top - 1.5F}, sheet.ink.warning);
      if (rect.top >= free_from) {
        sheet.text({rect.left - 6, rect.centre().y}, with_commas(slot), style);
        free_from = rect.top + 13;
      }
    }
    expected = slot + 1;
  }
}

}  // namespace tensorloupe
