#include "core/diagram/warp_marks.h"

#include <map>
#include <ranges>

#include "core/base/text.h"
#include "core/compute/read_pattern.h"

namespace tensorloupe {
namespace {

Rgb lane_color(int lane) { return rank_color(0.15 + 0.85 * lane / (kWarpThreads - 1)); }

}  // namespace

WarpMarks::WarpMarks(Sheet& sheet, const AccessCost& cost) : sheet_(sheet), cost_(cost) {
  const Pointee& hovered = sheet.scene.hovered;
  const auto is_in_bank = [&](int64_t byte) { return hovered.bank == byte / kBankBytes % kBanks; };
  for (const AccessCost::Thread& thread : cost.threads) {
    lit_[thread.lane] = hovered.lane == thread.lane || std::ranges::any_of(thread.bytes, is_in_bank) ||
                        (hovered.index && std::ranges::count(thread.cells, *hovered.index) > 0);
  }
}

Rgb WarpMarks::color_of(const AccessCost::Thread& thread) const {
  return thread.fault == AccessCost::Fault::none ? lane_color(thread.lane) : sheet_.ink.error;
}

std::vector<const AccessCost::Thread*> WarpMarks::lit() const {
  std::vector<const AccessCost::Thread*> threads;
  for (const AccessCost::Thread& thread : cost_.threads) {
    if (is_lit(thread)) threads.push_back(&thread);
  }
  return threads;
}

void WarpMarks::mark(const Rect& rect, const AccessCost::Thread& thread, Pointee pointee) {
  sheet_.targets.push_back({rect, std::move(pointee)});
  if (!marks_.empty() && marks_.back().thread == &thread && marks_.back().rect.top == rect.top &&
      std::abs(rect.left - marks_.back().rect.right) <= 2) {
    marks_.back().rect.right = rect.right;
  } else {
    marks_.push_back({rect, &thread});
  }
}

void WarpMarks::paint_marks() {
  std::map<std::array<float, 3>, std::vector<const Mark*>> places;
  for (const Mark& each : marks_) places[{each.rect.top, each.rect.left, each.rect.right}].push_back(&each);
  for (const auto& [place, sharing] : places) {
    const Rect& whole = sharing.front()->rect;
    const Rgb ground = color_of(*sharing.front()->thread);
    const float characters = sharing.size() > 9 ? 3 : 2;
    const float size = std::floor(std::min({12.0F, whole.height(), (whole.width() - 3) * 2 / characters}));
    const bool has_label = size >= 10;
    sheet_.fill(whole, ground);
    Rect stripes = has_label ? Rect(whole).cut_bottom(std::max((whole.height() - size) / 2, 2.0F)) : whole;
    for (const Mark* each : sharing | std::views::drop(1)) {
      stripes.cut_left(whole.width() / static_cast<float>(sharing.size()));
      sheet_.fill(stripes, color_of(*each->thread));
    }
    if (!has_label) continue;
    sheet_.text(whole.centre(),
                sharing.size() > 1 ? fmt("×{}", sharing.size()) : std::to_string(sharing.front()->thread->lane),
                {Face::number, size, ink_on(ground), 0.5F});
  }
  for (const Mark& each : std::exchange(marks_, {})) {
    if (is_lit(*each.thread)) sheet_.outline(each.rect.inset(-2), sheet_.ink.text, 1.5F, 2);
  }
}

void WarpMarks::draw_on(const CellGrid& grid) {
  for (const AccessCost::Thread& thread : cost_.threads) {
    for (const Index& cell : thread.cells) {
      if (const std::optional<Rect> rect = grid.rect_of(cell)) mark(cell_face(*rect), thread, {.index = cell});
    }
  }
  paint_marks();
}

void WarpMarks::draw_lanes(Rect area) {
  sheet_.text(area.cut_left(48).at(0, 0.5F), "Lanes", sheet_.strong());
  const float width = std::min(std::floor(area.width() / kWarpThreads), 34.0F);
  const auto rect_of = [&](int lane) {
    return Rect::sized(area.left + width * lane, area.top, width - 2, area.height());
  };
  for (int lane = 0; lane < kWarpThreads; ++lane) sheet_.outline(rect_of(lane), sheet_.ink.line, 1);
  for (const AccessCost::Thread& thread : cost_.threads) mark(rect_of(thread.lane), thread, {.lane = thread.lane});
  paint_marks();
}

void WarpMarks::draw_lines(Rect area) {
  if (cost_.lines.empty()) return;
  const float pitch = std::min((area.height() - 20) / static_cast<float>(cost_.lines.size()), 40.0F);
  Rect legend = Rect::sized(area.left, area.top + pitch * static_cast<float>(cost_.lines.size()), area.width(), 20);
  const Rgb wasted = mixed(sheet_.ink.background, sheet_.ink.warning, 0.4F);
  const auto key = [&](std::initializer_list<Rgb> colors, std::string_view name) {
    for (const Rgb color : colors) sheet_.fill(Rect::sized(legend.cut_left(4).left, legend.top + 6, 4, 11), color);
    legend.cut_left(5);
    legend.cut_left(sheet_.text_within(legend.at(0, 0.58F), name, sheet_.label(), legend.width()) + 12);
  };
  key({lane_color(0), lane_color(10), lane_color(20), lane_color(31)}, "used");
  key({wasted, wasted, wasted}, "fetched in vain");
  TextStyle style{Face::number, 12, sheet_.ink.faint, 1};
  area.cut_left(text_width(with_commas(cost_.lines.back() * kLineBytes), style) + 6);
  const float sector_width = std::floor(area.width() / 4);
  const auto rect_of = [&](int64_t byte, int bytes) {
    const int64_t line = std::ranges::lower_bound(cost_.lines, byte / kLineBytes) - cost_.lines.begin();
    const int64_t sector = byte % kLineBytes / kSectorBytes;
    const float byte_width = (sector_width - 3) / kSectorBytes;
    return Rect::sized(area.left + sector_width * sector + byte_width * (byte % kSectorBytes), area.top + pitch * line,
                       byte_width * bytes, pitch - std::min(pitch / 5, 6.0F));
  };
  float free_from = 0;
  for (const int64_t line : cost_.lines) {
    for (int64_t byte = line * kLineBytes; byte < (line + 1) * kLineBytes; byte += kSectorBytes) {
      sheet_.fill(rect_of(byte, kSectorBytes),
                  std::ranges::binary_search(cost_.sectors, byte / kSectorBytes) ? wasted : sheet_.ink.well);
    }
    const Point at = rect_of(line * kLineBytes, 1).at(0, 0.5F);
    if (at.y < free_from) continue;
    sheet_.text({at.x - 6, at.y}, with_commas(line * kLineBytes), style);
    free_from = at.y + 13;
  }
  for (const AccessCost::Thread& thread : cost_.threads) {
    const std::vector<int64_t>& bytes = thread.bytes;
    for (size_t first = 0, end = 1; first < bytes.size(); first = end, ++end) {
      while (end < bytes.size() && bytes[end] == bytes[end - 1] + 1 && bytes[end] % kSectorBytes != 0) ++end;
      mark(rect_of(bytes[first], static_cast<int>(end - first)), thread, {.lane = thread.lane});
    }
  }
  paint_marks();
}

void WarpMarks::draw_banks(Rect area, int wavefronts) {
  const Rect ruler = area.cut_bottom(20);
  const bool has_phases = cost_.phases.size() > 1;
  if (cost_.load_bytes > kBankBytes) area.cut_left(36);
  const float width = std::floor(area.width() / kBanks * 2) / 2;
  const float gap = has_phases ? 4 : 0;
  const float height = std::min((area.height() - 3 * gap) / static_cast<float>(std::max(wavefronts, 1)), 22.0F);
  for (int bank = 0; bank < kBanks; ++bank) {
    const Rect column = Rect::sized(area.left + width * bank, area.top, width - 1, area.height());
    const bool is_touched = std::ranges::any_of(lit(), [&](const AccessCost::Thread* thread) {
      return std::ranges::any_of(thread->bytes, [&](int64_t byte) { return byte / kBankBytes % kBanks == bank; });
    });
    const bool is_marked = sheet_.scene.hovered.bank ? sheet_.scene.hovered.bank == bank : is_touched;
    sheet_.fill(column, is_marked ? Paint(sheet_.ink.accent, 0.3F) : Paint(sheet_.ink.well, 0.6F));
    sheet_.targets.push_back({{column.left, column.top, column.right + 1, ruler.bottom}, {.bank = bank}});
    if (bank % 8 == 0 || bank == kBanks - 1)
      sheet_.text({column.centre().x, ruler.centre().y}, fmt("{}", bank), {Face::number, 12, sheet_.ink.faint, 0.5F});
  }
  float floor = area.bottom;
  for (const AccessCost::Phase& phase : cost_.phases) {
    for (const AccessCost::Thread& thread : cost_.threads) {
      if (thread.lane < phase.first_lane || thread.lane >= phase.end_lane) continue;
      const std::vector<int64_t>& bytes = thread.bytes;
      for (size_t first = 0, end = 1; first < bytes.size(); first = end, ++end) {
        const int64_t word = bytes[first] / kBankBytes;
        while (end < bytes.size() && bytes[end] / kBankBytes == word) ++end;
        const int64_t turn = std::ranges::count_if(
            phase.words, [&](int64_t other) { return other < word && other % kBanks == word % kBanks; });
        const float byte_width = (width - 1) / kBankBytes;
        mark(Rect::sized(area.left + width * (word % kBanks) + byte_width * (bytes[first] % kBankBytes),
                         floor - height * (turn + 1), byte_width * (end - first), height - (height >= 4 ? 1 : 0)),
             thread, {.lane = thread.lane});
      }
    }
    if (cost_.load_bytes > kBankBytes && height * phase.ways + gap >= 11) {
      sheet_.text({area.left - 5, floor - height * phase.ways / 2}, fmt("{}–{}", phase.first_lane, phase.end_lane - 1),
                  {Face::number, 12, sheet_.ink.faint, 1});
    }
    floor -= height * phase.ways + gap;
  }
  paint_marks();
}

}  // namespace tensorloupe
