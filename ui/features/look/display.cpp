#include <algorithm>
#include <array>
#include <cmath>

#include "core/compute/summarize.h"
#include "ui/features/look/look.h"
#include "ui/kit/widgets.h"
#include "ui/state/actions.h"

namespace tensorloupe::ui {
namespace {

using Mode = RangeRule::Mode;

void draw_swatch(const Colormap& map, ImVec2 min, ImVec2 max) {
  const auto width = static_cast<int>(max.x - min.x);
  for (int x = 0; x < width; ++x) {
    const float left = std::floor(min.x) + static_cast<float>(x);
    ImGui::GetWindowDrawList()->AddRectFilled({left, min.y}, {left + 1, max.y},
                                              to_imgui(map.palette[x * kGradientShades / width]));
  }
}

bool draw_colormap(DisplaySettings& display, const std::optional<Coloring>& in_use) {
  const std::span<const Colormap> maps = all_colormaps();
  std::vector<Option> options{{"auto", "Diverging for signed values, sequential otherwise."}};
  for (const Colormap& map : maps)
    options.push_back({map.name, map.diverging ? "Diverging about zero." : "Sequential."});
  int chosen = display.colormap == nullptr ? 0 : 1 + static_cast<int>(display.colormap - maps.data());
  const auto decorate = [&](int option, ImVec2 min, ImVec2 max) {
    if (option > 0) draw_swatch(maps[option - 1], min, max);
    if (option == 0 && display.colormap == nullptr && in_use) draw_swatch(*in_use->colormap, min, max);
  };
  field_label("Colours");
  if (!dropdown("Colour map", options, chosen, "The colour map.", key_for("Next colour map"), decorate)) return false;
  display.colormap = chosen == 0 ? nullptr : &maps[chosen - 1];
  return true;
}

bool draw_summary(Summary& summary) {
  std::vector<Option> options;
  for (const SummaryInfo& kind : all_summaries())
    options.push_back({std::string(kind.label), std::string(kind.description)});
  auto chosen = static_cast<int>(summary);
  field_label("Summary");
  const bool changed = dropdown("Summary", options, chosen, "What a pixel shows when it covers several elements.",
                                key_for("Next summary"));
  summary = static_cast<Summary>(chosen);
  return changed;
}

bool draw_bounds(Interval& bounds) {
  Interval typed = bounds;
  const double step = typed.high / 400 - typed.low / 400;
  field_label("From, to");
  ImGui::SetNextItemWidth((ImGui::GetContentRegionAvail().x - ImGui::GetStyle().ItemSpacing.x) / 2);
  bool changed = number_field("Range from", typed.low, "The low end of the colour range.", step);
  ImGui::SameLine();
  ImGui::SetNextItemWidth(-FLT_MIN);
  changed |= number_field("Range to", typed.high, "The high end of the colour range.", step);
  if (!changed || !(typed.low < typed.high) || std::isinf(typed.low) || std::isinf(typed.high)) return false;
  bounds = typed;
  return true;
}

bool draw_range(RangeRule& range, const std::optional<Coloring>& in_use) {
  static const std::array<Option, 5> options{{{"Auto", "Shows the structure at any zoom, and leaves room for spikes."},
                                              {"Min to max", "From the least to the greatest finite value."},
                                              {"Percentile", "Leaves out the extremes at both ends."},
                                              {"Sigma", "A number of standard deviations about the mean."},
                                              {"By hand", "Type the ends, or drag them on the histogram."}}};
  auto chosen = static_cast<int>(range.mode);
  field_label("Range");
  bool changed = dropdown("Range", options, chosen, "Which values the colours span.");
  range.mode = static_cast<Mode>(chosen);
  if (changed && range.mode == Mode::manual && in_use) range.manual = {in_use->scale.low, in_use->scale.high};

  const auto slider = [](const char* label, double& value, double least, double most, const char* format,
                         std::string_view tip) {
    field_label(label);
    const bool moved = ImGui::SliderScalar("##amount", ImGuiDataType_Double, &value, &least, &most, format,
                                           ImGuiSliderFlags_AlwaysClamp);
    tooltip(tip);
    return moved;
  };
  if (range.mode == Mode::percentile)
    changed |= slider("Up to", range.percentile, 75, 100, "%.2f%%", "The upper percentile; the lower one mirrors it.");
  if (range.mode == Mode::sigma)
    changed |= slider("Within", range.sigmas, 0.25, 10, "± %.2f σ", "Standard deviations from the mean.");
  if (range.mode == Mode::manual) changed |= draw_bounds(range.manual);
  return changed;
}

void draw_head_size(int64_t& size) {
  std::string text = size > 0 ? std::to_string(size) : "";
  field_label("Head size");
  text_field("Head size", text, "From the file", Font::label, ImGuiInputTextFlags_CharsDecimal);
  if (ImGui::IsItemEdited()) size = std::max<int64_t>(parse_integer(text).value_or(0), 0);
  tooltip("The rows or columns in one head. If empty, GGUF's keys or config.json say.");
}

class DisplayPanel final : public Panel {
 public:
  void draw(Session& session) override {
    Viewer& viewer = session.viewer();
    DisplaySettings display = viewer.display();
    bool changed = draw_colormap(display, viewer.coloring());
    changed |= draw_summary(display.summary);
    changed |= draw_range(display.range, viewer.coloring());
    if (changed) viewer.set_display(display);
    action_checkbox(session, "Symlog", "Symlog");
    ImGui::SameLine(0, dp(12));
    action_checkbox(session, "Lock range", "Lock");
    ImGui::SameLine(0, dp(12));
    action_checkbox(session, "Ring outliers", "Rings");
    action_checkbox(session, "Profiles", "Profiles");
    ImGui::SameLine(0, dp(12));
    action_checkbox(session, "Sort rows", "Sort rows");
    ImGui::SameLine(0, dp(12));
    action_checkbox(session, "Head borders", "Heads");
    if (session.preferences.show_head_borders) draw_head_size(session.preferences.head_size);
  }
};

}  // namespace

std::unique_ptr<Panel> make_display_panel() { return std::make_unique<DisplayPanel>(); }

}  // namespace tensorloupe::ui
