#include "core/base/text.h"
#include "core/compute/read_pattern.h"
#include "core/diagram/cells.h"
#include "core/diagram/diagram.h"

namespace tensorloupe {
namespace {

class AccessDiagram {
 public:
  explicit AccessDiagram(Sheet& sheet)
      : sheet_(sheet),
        scene_(sheet.scene),
        cost_(access_cost(scene_.model->addressing(), scene_.model->dtype(), scene_.warp(scene_.choices.warp))) {}

  void draw(Rect area) {
    const Rect figures = area.cut_top(area.height() > 300 ? 62 : 48);
    area.cut_top(8);
    const Rect footer = area.cut_bottom(24);
    const float width = area.width();
    draw_threads(area.cut_left(width * 0.34F));
    area.cut_left(14);
    draw_figures(figures);
    if (scene_.choices.conceals) return sheet_.veil(area);
    if (has(Memories::global)) draw_lines(area.cut_left(has(Memories::shared) ? width * 0.33F : area.width()));
    if (scene_.choices.memory == Memories::both) area.cut_left(18);
    if (has(Memories::shared)) draw_banks(area);
    sheet_.state("thread", footer, thread_text(), sheet_.number(15));
  }

 private:
  bool has(Memories memory) const { return scene_.choices.memory == memory || scene_.choices.memory == Memories::both; }
  Rgb color_of(size_t thread) const {
    return rank_color(0.15 + 0.85 * static_cast<double>(thread) / (kWarpThreads - 1));
  }
  bool is_hovered(size_t thread) const { return scene_.hovered.index == cost_.threads[thread].index; }

  void mark(const Rect& rect, size_t thread) {
    sheet_.fill(rect, color_of(thread));
    sheet_.targets.push_back({rect, {.index = cost_.threads[thread].index}});
    if (is_hovered(thread)) lit_.push_back(rect);
  }

  void ring_marks() {
    for (const Rect& rect : std::exchange(lit_, {})) sheet_.outline(rect.inset(-2), sheet_.ink.text, 1.5F, 2);
  }

  void draw_figures(Rect area) {
    struct Figure {
      const char* name;
      std::string value;
      std::string note;
      bool is_bad;
    };
    const bool wastes = cost_.used_share() < 0.75 && cost_.sectors.size() > 1;
    std::vector<Figure> figures;
    if (has(Memories::global)) {
      figures = {{"sectors", counted(std::ssize(cost_.sectors), "sector"), "fetched, 32 bytes each", wastes},
                 {"lines", counted(std::ssize(cost_.lines), "line"), "touched, 128 bytes each", false},
                 {"used", short_real(100 * cost_.used_share(), 3) + "% used",
                  fmt("{} of {} bytes", with_commas(cost_.used_bytes), with_commas(cost_.fetched_bytes())), wastes}};
    }
    if (has(Memories::shared))
      figures.push_back(
          {"banks", fmt("{}-way", cost_.bank_ways), fmt("banks: {}", cost_.bank_verdict()), cost_.has_conflict()});
    const float width = area.width() / std::max(static_cast<float>(figures.size()), 3.0F);
    for (const Figure& figure : figures) {
      Rect card = area.cut_left(width);
      card.right -= 8;
      sheet_.fill(card, Paint(sheet_.ink.well, 0.6F), 6);
      card = {card.left + 12, card.top + 4, card.right - 6, card.bottom - 4};
      TextStyle style = sheet_.strong(card.height() > 45 ? 22 : 17);
      const bool hides = scene_.choices.conceals;
      if (figure.is_bad && !hides) style.paint = sheet_.ink.warning;
      sheet_.state(figure.name, card.cut_top(card.height() * 0.6F), hides ? "?" : figure.value, style);
      sheet_.state(fmt("{} note", figure.name), card, hides ? figure.name : figure.note, sheet_.label());
    }
  }

  void draw_threads(Rect area) {
    const size_t idle = kWarpThreads - cost_.threads.size();
    sheet_.heading(area, fmt("Threads on a {}", info(scene_.choices.warp).name),
                   idle > 0          ? fmt("{} idle", idle)
                   : scene_.is_slide ? ""
                                     : "click to move");
    const CellGrid grid(scene_.model->shape(), scene_.axes, area, cost_.threads.front().index, kWarpThreads, true);
    grid.draw_rulers(sheet_);
    for (const CellGrid::Cell& cell : grid.cells()) {
      sheet_.fill(cell_face(cell.rect), sheet_.ink.well);
      sheet_.targets.push_back({cell.rect, {.index = cell.index}});
    }
    for (size_t thread = 0; thread < cost_.threads.size(); ++thread) {
      const Rect rect = grid.rect_of(cost_.threads[thread].index).value();
      mark(cell_face(rect), thread);
      if (rect.height() >= 16)
        sheet_.text(rect.centre(), fmt("{}", thread), {Face::number, 12, ink_on(color_of(thread)), 0.5F});
    }
    ring_marks();
  }

  void draw_lines(Rect area) {
    sheet_.heading(area, "Global memory", "by byte");
    const float pitch = std::min((area.height() - 20) / static_cast<float>(cost_.lines.size()), 40.0F);
    Rect legend = Rect::sized(area.left, area.top + pitch * static_cast<float>(cost_.lines.size()), area.width(), 20);
    const Rgb wasted = mixed(sheet_.ink.background, sheet_.ink.warning, 0.4F);
    const auto key = [&](std::initializer_list<Rgb> colors, std::string_view name) {
      for (const Rgb color : colors) sheet_.fill(Rect::sized(legend.cut_left(4).left, legend.top + 6, 4, 11), color);
      legend.cut_left(5);
      legend.cut_left(sheet_.text_within(legend.at(0, 0.58F), name, sheet_.label(), legend.width()) + 12);
    };
    key({color_of(0), color_of(10), color_of(20), color_of(31)}, "used");
    key({wasted, wasted, wasted}, "fetched in vain");
    TextStyle style{Face::number, 12, sheet_.ink.faint, 1};
    area.cut_left(text_width(with_commas(cost_.lines.back() * kLineBytes), style) + 6);
    const float sector_width = std::floor(area.width() / 4);
    const auto rect_of = [&](int64_t byte, int bytes) {
      const int64_t line = std::ranges::lower_bound(cost_.lines, byte / kLineBytes) - cost_.lines.begin();
      const int64_t sector = byte % kLineBytes / kSectorBytes;
      const float byte_width = (sector_width - 3) / kSectorBytes;
      return Rect::sized(area.left + sector_width * sector + byte_width * (byte % kSectorBytes),
                         area.top + pitch * line, byte_width * bytes, pitch - std::min(pitch / 5, 6.0F));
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
    for (size_t thread = 0; thread < cost_.threads.size(); ++thread) {
      const std::vector<int64_t>& bytes = cost_.threads[thread].bytes;
      for (size_t first = 0, end = 1; first < bytes.size(); first = end, ++end) {
        while (end < bytes.size() && bytes[end] == bytes[end - 1] + 1 && bytes[end] % kSectorBytes != 0) ++end;
        mark(rect_of(bytes[first], static_cast<int>(end - first)), thread);
      }
    }
    ring_marks();
  }

  void draw_banks(Rect area) {
    sheet_.heading(area, "Shared memory", "by bank");
    const Rect ruler = area.cut_bottom(20);
    const float width = std::floor(area.width() / kBanks * 2) / 2;
    const float height = std::min(area.height() / static_cast<float>(cost_.bank_ways), 22.0F);
    for (int bank = 0; bank < kBanks; ++bank) {
      const Rect column = Rect::sized(area.left + width * bank, area.top, width - 1, area.height());
      sheet_.fill(column, Paint(sheet_.ink.well, 0.6F));
      if (bank % 8 == 0 || bank == kBanks - 1)
        sheet_.text({column.centre().x, ruler.centre().y}, fmt("{}", bank), {Face::number, 12, sheet_.ink.faint, 0.5F});
    }
    for (size_t thread = 0; thread < cost_.threads.size(); ++thread) {
      int64_t previous = -1;
      for (const int64_t byte : cost_.threads[thread].bytes) {
        const int64_t word = byte / kBankBytes;
        if (std::exchange(previous, word) == word) continue;
        const std::vector<int64_t>& words = cost_.bank_words.at(word % kBanks);
        const int64_t turn = std::ranges::find(words, word) - words.begin();
        mark(Rect::sized(area.left + width * (word % kBanks), area.bottom - height * (turn + 1), width - 1,
                         height - (height >= 4 ? 1 : 0)),
             thread);
      }
    }
    ring_marks();
  }

  std::string thread_text() const {
    for (size_t thread = 0; thread < cost_.threads.size(); ++thread) {
      if (!is_hovered(thread)) continue;
      const AccessCost::Thread& read = cost_.threads[thread];
      const int64_t byte = read.bytes.back() - (is_block_type(scene_.model->dtype()) ? 0 : std::ssize(read.bytes) - 1);
      return fmt("thread {} reads [{}] at byte {}: sector {}, bank {}", thread, join(read.index, ", "),
                 with_commas(byte), with_commas(byte / kSectorBytes), byte / kBankBytes % kBanks);
    }
    const auto first_byte = [&](size_t thread) { return cost_.threads[thread].bytes.front(); };
    if (cost_.threads.size() < 2 || is_block_type(scene_.model->dtype())) return "";
    std::string text = "threads read at bytes";
    for (size_t thread = 0; thread < std::min<size_t>(cost_.threads.size(), 4); ++thread)
      text += fmt("  {}", with_commas(first_byte(thread)));
    return cost_.threads.size() > 4 ? text + fmt("  …  {}", with_commas(first_byte(cost_.threads.size() - 1))) : text;
  }

  Sheet& sheet_;
  const Scene& scene_;
  AccessCost cost_;
  std::vector<Rect> lit_;
};

}  // namespace

void draw_access(Sheet& sheet, Rect area) { AccessDiagram(sheet).draw(area); }

}  // namespace tensorloupe
