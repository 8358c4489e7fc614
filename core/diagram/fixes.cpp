#include "core/base/text.h"
#include "core/compute/read_pattern.h"
#include "core/diagram/diagram.h"
#include "core/diagram/warp_marks.h"

namespace tensorloupe {
namespace {

constexpr int kCodeLines = 3;

// Broken at spaces.
void draw_code(Sheet& sheet, Rect area, std::string_view code) {
  const TextStyle style = sheet.number(14);
  const auto room = static_cast<size_t>(std::max(area.width() / text_width("0", style), 1.0F));
  for (int line = 1; line <= kCodeLines && !code.empty(); ++line) {
    size_t end = std::min(code.find('\n'), code.size());
    if (end > room && line < kCodeLines) end = std::min(code.rfind(' ', room), end);
    sheet.text_within(area.cut_top(17).at(0, 0.5F), code.substr(0, end), style, area.width());
    code = trimmed(code.substr(end));
  }
}

// One bank's cells are tinted: a padding slants them, and a swizzle leaves them and moves the threads.
void draw_array(Sheet& sheet, Rect area, const KernelStudy& study, WarpMarks& marks) {
  const Shape& shape = study.cells.shape();
  const int rank = static_cast<int>(shape.size());
  const auto bank_of = [&](const Index& cell) {
    return bytes_of_slot(study.dtype, study.cells.slot_of(cell)).front() / kBankBytes % kBanks;
  };
  const Index first = study.cost.first_cell(rank);
  const int64_t bank = sheet.scene.hovered.bank.value_or(0);
  Rect heading = area.cut_top(22);
  const CellGrid grid(shape, {std::max(rank - 2, -1), rank - 1}, area, first, kWarpThreads, true);
  sheet.heading(heading, study.array + grid.note(), fmt("grey: bank {}", bank));
  grid.draw_rulers(sheet);
  for (const CellGrid::Cell& cell : grid.cells())
    sheet.fill(cell_face(cell.rect), bank_of(cell.index) == bank ? sheet.ink.faint : sheet.ink.well);
  marks.draw_on(grid);
}

void draw_fix(Sheet& sheet, Rect area, const std::string& name, const KernelStudy::Fix& fix, int wavefronts) {
  const AccessCost& cost = fix.after->cost;
  Rect card = area.cut_top(58 + 17 * kCodeLines);
  sheet.fill(card, Paint(sheet.ink.well, 0.6F), 6);
  card = {card.left + 12, card.top + 4, card.right - 8, card.bottom};
  sheet.state(name + " title", card.cut_top(20), fix.title, sheet.label(14));
  TextStyle style = sheet.strong(20);
  if (cost.has_conflict()) style.paint = sheet.ink.warning;
  sheet.state(name + " cost", card.cut_top(28), counted(cost.wavefronts, "wavefront"), style);
  draw_code(sheet, card, fix.rewrite.lines);
  sheet.facts[name] = fix.rewrite.lines;
  area.cut_top(8);
  WarpMarks marks(sheet, cost);
  if (area.height() > 290 && element_count(fix.after->cells.shape()) > 0) {
    draw_array(sheet, area.cut_top(std::max(area.height() * 0.6F, 200.0F)), *fix.after, marks);
    area.cut_top(6);
  }
  if (area.height() > 40) marks.draw_banks(area, wavefronts);
}

std::string summary_of(const KernelStudy& kernel) {
  const Remedies& found = *kernel.remedies;
  if (!found.obstacle.empty()) return found.obstacle;
  if (kernel.padded || kernel.swizzled)
    return fmt("With {} cure, no access to {} has a bank conflict. Warp {} is drawn.",
               kernel.padded && kernel.swizzled ? "either" : "this", kernel.array, kernel.typed.warp);
  if (!kernel.extremes.fault.empty()) return kernel.extremes.fault;
  if (found.padding || found.swizzle) return "To have the code rewritten, declare the array with its sizes.";
  return "No padding of the rows and no swizzle removes the conflicts. Change which thread reads what.";
}

}  // namespace

void draw_fixes(Sheet& sheet, Rect area) {
  const KernelStudy& kernel = *sheet.scene.kernel;
  const Rect heading = area.cut_top(20);
  area.cut_top(6);
  const bool needs_none = kernel.remedies->swizzle == Swizzle();
  sheet.state("block", heading,
              needs_none ? fmt("No access to {} has a bank conflict, so there is nothing to fix.", kernel.array)
                         : summary_of(kernel),
              {Face::label, 15, sheet.ink.text});
  if (kernel.space == ArraySpace::global) return;
  const float width = (area.width() - 28) / 3;
  const int wavefronts = kernel.cost.wavefronts;
  draw_fix(sheet, area.cut_left(width), "before", {"As typed", {.lines = kernel.site}, sheet.scene.kernel}, wavefronts);
  for (const auto& [name, fix] : {std::pair("padded", &kernel.padded), {"swizzled", &kernel.swizzled}}) {
    area.cut_left(14);
    const Rect column = area.cut_left(width);
    if (*fix) {
      draw_fix(sheet, column, name, **fix, std::max(wavefronts, (*fix)->after->cost.wavefronts));
    } else if (!needs_none) {
      const Remedies& found = *kernel.remedies;
      const bool is_padding = fix == &kernel.padded;
      const std::string cure =
          is_padding ? (found.padding ? found.padding->text() : "") : (found.swizzle ? found.swizzle->text() : "");
      sheet.state(name, column,
                  cure.empty() ? fmt("No {} removes every conflict.", is_padding ? "padding" : "swizzle")
                               : cure + " would do it.",
                  sheet.label(14, 0.5F));
    }
  }
}

}  // namespace tensorloupe
