#include "core/base/text.h"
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

void draw_fix(Sheet& sheet, Rect area, const std::string& name, const KernelStudy::Fix& fix, int wavefronts) {
  Rect card = area.cut_top(58 + 17 * kCodeLines);
  sheet.fill(card, Paint(sheet.ink.well, 0.6F), 6);
  card = {card.left + 12, card.top + 4, card.right - 8, card.bottom};
  sheet.state(name + " title", card.cut_top(20), fix.title, sheet.label(14));
  TextStyle style = sheet.strong(20);
  if (fix.cost.has_conflict()) style.paint = sheet.ink.warning;
  sheet.state(name + " cost", card.cut_top(28), counted(fix.cost.wavefronts, "wavefront"), style);
  draw_code(sheet, card, fix.rewrite.lines);
  sheet.facts[name] = fix.rewrite.lines;
  area.cut_top(8);
  if (area.height() > 40) WarpMarks(sheet, fix.cost).draw_banks(area, wavefronts);
}

}  // namespace

void draw_fixes(Sheet& sheet, Rect area) {
  const KernelStudy& kernel = *sheet.scene.kernel;
  const Rect heading = area.cut_top(20);
  area.cut_top(6);
  const bool needs_none = kernel.remedies->swizzle == Swizzle();
  sheet.state("block", heading,
              needs_none ? fmt("No access to {} has a bank conflict, so there is nothing to fix.", kernel.array)
              : kernel.padded || kernel.swizzled
                  ? fmt("Each of these frees every access to {} of bank conflicts. Warp {} is drawn.", kernel.array,
                        kernel.typed.warp)
              : !kernel.extremes.fault.empty()
                  ? kernel.extremes.fault
                  : "No padding of the rows and no swizzle removes the conflicts. Change which thread reads what.",
              {Face::label, 15, sheet.ink.text});
  const float width = (area.width() - 28) / 3;
  const int wavefronts = kernel.cost.wavefronts;
  draw_fix(sheet, area.cut_left(width), "before", {"As typed", {.lines = kernel.site}, kernel.cost}, wavefronts);
  for (const auto& [name, fix] : {std::pair("padded", &kernel.padded), {"swizzled", &kernel.swizzled}}) {
    area.cut_left(14);
    const Rect column = area.cut_left(width);
    if (*fix) {
      draw_fix(sheet, column, name, **fix, std::max(wavefronts, (*fix)->cost.wavefronts));
    } else if (!needs_none) {
      sheet.state(name, column, fix == &kernel.padded ? "No padding does it." : "No swizzle does it.",
                  sheet.label(14, 0.5F));
    }
  }
}

}  // namespace tensorloupe
