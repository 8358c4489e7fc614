#include "core/base/text.h"
#include "core/compute/read_pattern.h"
#include "core/diagram/cells.h"
#include "core/diagram/diagram.h"
#include "core/diagram/warp_marks.h"

namespace tensorloupe {
namespace {

class AccessDiagram {
 public:
  AccessDiagram(Sheet& sheet, AccessCost cost)
      : sheet_(sheet),
        scene_(sheet.scene),
        kernel_(scene_.choices.is_typed ? scene_.kernel.get() : nullptr),
        cost_(std::move(cost)),
        marks_(sheet, cost_) {}

  void draw(Rect area) {
    const bool is_roomy = area.height() > 340;
    const bool hides = scene_.choices.conceals;
    if (kernel_ != nullptr && !hides) {
      TextStyle style{Face::label, 15, kernel_->extremes.fault.empty() ? sheet_.ink.text : sheet_.ink.error};
      using enum ArraySpace;
      const auto space = !has(Memories::shared) ? global : has(Memories::global) ? unknown : shared;
      sheet_.state("block", area.cut_top(20), kernel_->verdict(space), style);
      area.cut_top(6);
    }
    draw_figures(area.cut_top(is_roomy ? 62 : 44));
    area.cut_top(8);
    if (area.height() > 170) {
      marks_.draw_lanes(area.cut_top(is_roomy ? 20 : 15));
      area.cut_top(8);
    }
    const Rect footer = area.cut_bottom(24);
    const bool has_both = has(Memories::global) && has(Memories::shared);
    const float width = area.width();
    draw_cells(area.cut_left(width * (has_both ? 0.34F : 0.46F)));
    area.cut_left(14);
    if (hides) return sheet_.veil(area);
    if (has(Memories::global)) {
      Rect part = area.cut_left(has_both ? width * 0.31F : area.width());
      sheet_.heading(part, "Global memory", "by byte");
      marks_.draw_lines(part);
      area.cut_left(18);
    }
    if (has(Memories::shared)) {
      sheet_.heading(area, "Shared memory",
                     cost_.load_bytes > kBankBytes ? "by bank, and lanes served together" : "by bank");
      marks_.draw_banks(area, cost_.wavefronts);
    }
    sheet_.state("thread", footer, pointed_text(), sheet_.number(15));
  }

 private:
  // A declaration may say where the array is.
  bool has(Memories memory) const {
    if (scene_.choices.memory != Memories::both) return scene_.choices.memory == memory;
    if (kernel_ == nullptr || kernel_->space == ArraySpace::unknown) return true;
    return (kernel_->space == ArraySpace::shared) == (memory == Memories::shared);
  }

  bool is_tensor() const {
    return kernel_ == nullptr || (kernel_->is_tensor && kernel_->cells.shape() == scene_.model->shape());
  }

  void draw_figures(Rect area) {
    struct Figure {
      const char* name;
      std::string value;
      std::string note;
      std::optional<Rgb> alarm;
    };
    const auto warning_if = [&](bool is_bad) { return is_bad ? std::optional(sheet_.ink.warning) : std::nullopt; };
    std::vector<Figure> figures;
    if (has(Memories::global)) {
      figures = {{"sectors", counted(std::ssize(cost_.sectors), "sector"), "fetched, 32 bytes each",
                  warning_if(cost_.wastes_sectors())},
                 {"lines", counted(std::ssize(cost_.lines), "line"), "touched, 128 bytes each"},
                 {"used", short_real(100 * cost_.used_share(), 3) + "% used",
                  fmt("{} of {} bytes", with_commas(cost_.used_bytes), with_commas(cost_.fetched_bytes())),
                  warning_if(cost_.wastes_sectors())}};
    }
    if (has(Memories::shared)) {
      const bool counts_ways = kernel_ == nullptr && cost_.load_bytes <= kBankBytes;
      figures.push_back({"banks",
                         counts_ways ? fmt("{}-way", cost_.wavefronts) : counted(cost_.wavefronts, "wavefront"),
                         fmt("banks: {}", counts_ways && cost_.has_conflict() ? "conflict" : cost_.bank_verdict()),
                         warning_if(cost_.has_conflict())});
    }
    if (const int count = cost_.count(AccessCost::Fault::outside); count > 0)
      figures.push_back({"outside", counted(count, "thread"), "out of bounds", sheet_.ink.error});
    if (const int count = cost_.count(AccessCost::Fault::misaligned); count > 0)
      figures.push_back(
          {"misaligned", counted(count, "thread"), fmt("misaligned for {} bytes", cost_.load_bytes), sheet_.ink.error});
    const float width = area.width() / std::max(static_cast<float>(figures.size()), 3.0F);
    for (const Figure& figure : figures) {
      Rect card = area.cut_left(width);
      card.right -= 8;
      sheet_.fill(card, Paint(sheet_.ink.well, 0.6F), 6);
      card = {card.left + 12, card.top + 4, card.right - 6, card.bottom - 4};
      TextStyle style = sheet_.strong(card.height() > 45 ? 22 : 17);
      const bool hides = scene_.choices.conceals;
      const bool is_wavefronts = figure.value.find("wavefront") != std::string::npos;
      if (figure.alarm && !hides) style.paint = *figure.alarm;
      sheet_.state(figure.name, card.cut_top(card.height() * 0.6F), hides ? "?" : figure.value, style);
      sheet_.state(fmt("{} note", figure.name), card,
                   !hides          ? figure.note
                   : is_wavefronts ? "wavefronts"
                                   : figure.name,
                   sheet_.label());
    }
  }

  // A declared tile holds the tensor's corner, unless the tensor would leave much of it empty.
  std::optional<Element> value_of(const Index& cell) const {
    const Shape& shape = scene_.model->shape();
    if (kernel_ == nullptr || kernel_->is_wrapped || !is_inside(cell, shape)) return std::nullopt;
    const auto is_covered = [](int64_t size, int64_t filled) { return size < 2 * filled; };
    if (!std::ranges::equal(kernel_->cells.shape(), shape, is_covered)) return std::nullopt;
    return sheet_.value_at(*scene_.model, scene_.model->addressing().slot_of(cell));
  }

  void draw_cells(Rect area) {
    const Shape& shape = kernel_ != nullptr ? kernel_->cells.shape() : scene_.model->shape();
    if (element_count(shape) == 0) return;
    Rect heading = area.cut_top(24);
    const int rank = static_cast<int>(shape.size());
    const CellGrid grid(shape, is_tensor() ? scene_.axes : AxisChoice{std::max(rank - 2, -1), rank - 1}, area,
                        cost_.first_cell(rank), kernel_ != nullptr && area.height() < 176 ? 16 : kWarpThreads, true);
    if (kernel_ != nullptr) {
      sheet_.heading(heading, fmt("Warp {} in {}{}", kernel_->typed.warp, kernel_->array, grid.note()),
                     kernel_->is_wrapped          ? fmt("in lines of {}", shape.back())
                     : kernel_->elsewhere.empty() ? ""
                                                  : "dots: the other warps");
    } else {
      const size_t idle = kWarpThreads - cost_.threads.size();
      sheet_.heading(heading, fmt("Threads on a {}", info(scene_.choices.warp).name),
                     idle > 0          ? fmt("{} idle", idle)
                     : scene_.is_slide ? ""
                                       : "click to move");
    }
    grid.draw_rulers(sheet_);
    for (const CellGrid::Cell& cell : grid.cells()) {
      const std::optional<Element> value = value_of(cell.index);
      const bool is_tinted = value && scene_.coloring && scene_.choices.tint == Tint::value;
      sheet_.fill(cell_face(cell.rect),
                  is_tinted ? mixed(sheet_.ink.well, scene_.coloring->color(value->value()), 0.3F) : sheet_.ink.well);
      sheet_.targets.push_back({cell.rect, {.index = cell.index}});
    }
    for (size_t i = 0; kernel_ != nullptr && i < kernel_->elsewhere.size(); ++i) {
      const auto& [cell, warp] = kernel_->elsewhere[i];
      const std::optional<Rect> rect = grid.rect_of(cell);
      if (!rect) continue;
      const bool is_lit = scene_.hovered.warp == warp;
      sheet_.dot(rect->centre(), std::max(rect->height() / (is_lit ? 4 : 8), 1.0F),
                 is_lit ? Paint(sheet_.ink.text) : Paint(sheet_.ink.faint, 0.6F));
      sheet_.targets.push_back({*rect, {.index = cell, .warp = warp}});
    }
    marks_.draw_on(grid);
    if (!is_tensor() || scene_.is_stale) return;
    for (const AccessCost::Thread& thread : cost_.threads) {
      for (const Index& cell : thread.cells)
        sheet_.touches.push_back({cell, thread.lane, marks_.color_of(thread), marks_.is_lit(thread)});
    }
  }

  std::string thread_text(const AccessCost::Thread& thread) const {
    std::string text =
        fmt("thread {} reads [{}]", thread.lane, thread.cells.empty() ? "" : join(thread.cells.front(), ", "));
    if (kernel_ != nullptr) {
      text = fmt("lane {}, thread {}, {} {}[{}]", thread.lane, kernel_->thread_text(thread.lane),
                 kernel_->is_store ? "writes" : "reads", kernel_->array,
                 join(kernel_->subscripts[&thread - cost_.threads.data()], "]["));
      const std::optional<Element> value = thread.cells.empty() ? std::nullopt : value_of(thread.cells.front());
      if (value) text += fmt(" = {}{}", plain_text(*value), kernel_->vector > 1 ? ", …" : "");
    }
    if (thread.fault == AccessCost::Fault::outside) return text + ": out of bounds";
    const bool is_block = is_block_type(kernel_ != nullptr ? kernel_->dtype : scene_.model->dtype());
    const int64_t byte = is_block ? thread.bytes.back() : thread.bytes.front();
    if (thread.fault == AccessCost::Fault::misaligned)
      return text + fmt(" at byte {}: not a multiple of {}", with_commas(byte), cost_.load_bytes);
    return text + fmt(" at byte {}: sector {}, bank {}", with_commas(byte), with_commas(byte / kSectorBytes),
                      byte / kBankBytes % kBanks);
  }

  std::string pointed_text() const {
    const std::vector<const AccessCost::Thread*> lit = marks_.lit();
    std::vector<int64_t> lanes(lit.size());
    std::ranges::transform(lit, lanes.begin(), &AccessCost::Thread::lane);
    sheet_.facts["lit"] = join(lanes, " ");
    if (const std::optional<int> bank = scene_.hovered.bank)
      return fmt("bank {} serves {}", *bank,
                 lit.empty() ? "no lane" : fmt("{}: {}", counted(std::ssize(lit), "lane"), join(lanes, " ")));
    if (!lit.empty())
      return thread_text(*lit.front()) + (lit.size() > 1 ? fmt("; a broadcast to {} lanes", lit.size()) : "");
    if (scene_.hovered.warp)
      return fmt("[{}] is warp {}'s. Click to show that warp.", join(*scene_.hovered.index, ", "),
                 *scene_.hovered.warp);
    std::vector<std::string> bytes;
    for (const AccessCost::Thread& thread : cost_.threads) {
      if (!thread.bytes.empty()) bytes.push_back(with_commas(thread.bytes.front()));
    }
    if (bytes.size() < 2 || is_block_type(scene_.model->dtype())) return "";
    if (bytes.size() > 5) bytes = {bytes[0], bytes[1], bytes[2], bytes[3], "…", bytes.back()};
    return fmt("threads {} at bytes  {}", kernel_ != nullptr && kernel_->is_store ? "write" : "read",
               join(bytes, "  "));
  }

  Sheet& sheet_;
  const Scene& scene_;
  const KernelStudy* kernel_;
  AccessCost cost_;
  WarpMarks marks_;
};

}  // namespace

void draw_access(Sheet& sheet, Rect area) {
  const Scene& scene = sheet.scene;
  std::optional<AccessCost> cost = scene.cost();
  if (!cost) return;
  if (scene.choices.is_typed && scene.choices.shows_fixes && scene.kernel->remedies && !scene.choices.conceals) {
    draw_fixes(sheet, area);
  } else {
    AccessDiagram(sheet, std::move(*cost)).draw(area);
  }
}

}  // namespace tensorloupe
