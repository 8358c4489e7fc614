#include "core/base/text.h"
#include "core/diagram/diagram.h"

namespace tensorloupe {
namespace {

struct Bars {
  std::string name;
  double modelled;
  std::optional<double> measured;
};

// Returns what it says.
std::string draw_bars(Sheet& sheet, Rect area, std::span<const Bars> all, double least_end, std::string_view unit) {
  double end = least_end;
  for (const Bars& bars : all) end = std::max({end, bars.modelled, bars.measured.value_or(0)});
  const float pitch = std::min(area.height() / static_cast<float>(all.size()), 92.0F);
  std::string said;
  for (const Bars& bars : all) {
    Rect row = area.cut_top(pitch);
    row.cut_bottom(pitch * 0.25F);
    sheet.text(row.cut_left(68).at(0, bars.measured ? 0.5F : 0.25F), bars.name, {Face::label, 15, sheet.ink.text});
    const float room = row.width() - 150;
    const float height = row.height() / 2;
    for (const auto& [value, is_model] : {std::pair(std::optional(bars.modelled), true), {bars.measured, false}}) {
      Rect bar = row.cut_top(height);
      if (!value) continue;
      bar = Rect::sized(bar.left, bar.top + 1, std::max(room * static_cast<float>(*value / end), 2.0F), height - 2);
      sheet.fill(bar, is_model ? mixed(sheet.ink.well, sheet.ink.faint, 0.45F) : sheet.ink.accent, 3);
      const std::string text =
          (*value >= 100 ? with_commas(std::llround(*value)) : short_real(*value, 3)) + std::string(unit);
      const float width = sheet.text({bar.right + 7, bar.centre().y}, text, sheet.number());
      sheet.text({bar.right + 14 + width, bar.centre().y}, is_model ? "model" : "measured", sheet.label());
      said += fmt("{} {} {}; ", bars.name, is_model ? "model" : "measured", text);
    }
  }
  return said;
}

}  // namespace

void draw_bandwidth(Sheet& sheet, Rect area) {
  if (sheet.scene.choices.conceals) return sheet.veil(area);
  const Bandwidths* result = sheet.scene.bandwidths.get();
  const std::vector<NamedCost> costs = sheet.scene.all_costs();
  if (costs.empty()) return;
  std::vector<Bars> global;
  std::vector<Bars> shared;
  for (size_t i = 0; i < costs.size(); ++i) {
    const auto& [name, cost] = costs[i];
    global.push_back(result != nullptr
                         ? Bars{name, result->patterns[i].modelled / 1e9, result->patterns[i].measured / 1e9}
                         : Bars{name, 100 * cost.used_share()});
    shared.push_back({name, static_cast<double>(cost.wavefronts),
                      result != nullptr ? result->patterns[i].shared_slowdown : std::nullopt});
  }
  Rect notes = area.cut_bottom(42);
  const TextStyle plain{Face::label, 14, sheet.ink.text};
  if (result == nullptr) {
    sheet.state("hardware", notes.cut_top(21),
                "This is the model of a GPU's sectors and banks. Measure runs these patterns.", plain);
  } else {
    sheet.state("hardware", notes.cut_top(21),
                fmt("{}, through {}. Reading every byte gives {} GB/s.", result->hardware,
                    short_bytes(result->buffer_bytes), short_real(result->peak / 1e9)),
                plain);
    sheet.state(
        "method", notes,
        fmt("The model is that speed times the share of each {}-byte fetch that is used. {}", result->fetch_bytes,
            result->fetch_bytes == kSectorBytes ? "A GPU may fetch sectors in pairs."
                                                : "A CPU has no shared memory, and pays for each read."),
        sheet.label());
  }
  const ArraySpace space = sheet.scene.kernel ? sheet.scene.kernel->space : ArraySpace::unknown;
  if (space != ArraySpace::shared) {
    Rect left = area.cut_left(area.width() * (space == ArraySpace::global ? 1 : 0.55F));
    sheet.heading(left, "Global memory", result != nullptr ? "useful bytes per second" : "share of the peak speed");
    sheet.facts["bandwidths"] =
        draw_bars(sheet, left, global, result != nullptr ? result->peak / 1e9 : 100, result != nullptr ? " GB/s" : "%");
    area.cut_left(20);
  }
  if (space == ArraySpace::global) return;
  sheet.heading(area, "Shared memory", "time, against one wavefront");
  sheet.facts["slowdowns"] = draw_bars(sheet, area, shared, kBanks, "×");
}

}  // namespace tensorloupe
