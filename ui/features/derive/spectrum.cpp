#include <algorithm>
#include <cmath>

#include "core/inspect/spectrum_view.h"
#include "ui/features/derive/derive.h"
#include "ui/kit/plot.h"
#include "ui/state/commands.h"
#include "ui/state/drawer_widgets.h"

namespace tensorloupe::ui {
namespace {

std::string plain_number(double value) { return short_real(value, 3); }

void draw_figures(const Spectrum& spectrum) {
  const auto draw = [](std::string_view name, const std::string& value, std::string_view tip) {
    continue_line(text_size(name, Font::label).x + text_size(value, Font::number).x + dp(8), dp(18));
    ImGui::BeginGroup();
    ImGui::AlignTextToFramePadding();
    label_text(name, colors().faint);
    ImGui::SameLine(0, dp(6));
    label_text(value, colors().text, Font::number);
    ImGui::EndGroup();
    tooltip(tip);
    log_text(name, value);
  };
  draw("Largest", short_real(spectrum.values.front(), 5), "σ₁, the most that the matrix stretches any vector.");
  for (const SpectrumFigure& figure : all_spectrum_figures()) {
    if (const std::optional<double> value = figure.of(spectrum))
      draw(figure.name, short_real(*value), figure.description);
  }
}

void draw_rank_choice(Session& session, SpectrumView& view, const Spectrum& spectrum) {
  if (const std::optional<View> slice = SpectrumView::slice_on_screen(session.viewer())) {
    if (button("Slice to this matrix", "A lower rank can be tried once the view is this matrix alone."))
      change_view(session, [&](View& own) { own = *slice; }, "View " + slice->text());
    return;
  }
  const int64_t none = 0;
  const int64_t most = std::ssize(spectrum.values);
  ImGui::SetNextItemWidth(dp(200));
  ImGui::SliderScalar("##rank", ImGuiDataType_S64, &view.rank, &none, &most,
                      view.rank == 0 ? "Drag to try a rank" : "Rank %lld",
                      ImGuiSliderFlags_AlwaysClamp | ImGuiSliderFlags_Logarithmic | ImGuiSliderFlags_NoRoundToFormat);
  log_item("Rank");
  log_text("Rank", std::to_string(view.rank));
  tooltip("Show the best approximation of this rank, and what it leaves. Ctrl-click to type.");
}

// Returns the rank that the pointer is held on.
std::optional<int64_t> draw_values(const Spectrum& spectrum, int64_t rank, ImVec2 size) {
  Plot plot{.x_text = [](double x) { return x < 0 ? "" : with_commas(std::llround(x)); },
            .y_text = plain_number,
            .is_logarithmic = true,
            .follows_drag = true};
  const int64_t count = spectrum.resolved();
  const int64_t above = spectrum.above_bulk();
  plot.series = {{colors().accent, count <= 64 ? PlotSeries::kDots : PlotSeries::kLine}};
  for (int64_t i = 0; i < count; ++i) plot.series.front().add(static_cast<double>(i + 1), spectrum.values[i]);
  // Those of a wide spectrum's last few that fall toward zero would flatten the rest.
  plot.floor = spectrum.values[(count - 1) - count / 100] / 2;
  if (spectrum.bulk.high > spectrum.values[count - 1]) plot.levels = {{spectrum.bulk.high, "edge of noise"}};
  if (rank > 0 && rank <= count) plot.chosen = {0, static_cast<size_t>(rank - 1)};
  plot.describe = [&](PlotPoint point) {
    return fmt("Value {} is {}{}\nRank {} leaves {} of the norm", point.index + 1,
               short_real(spectrum.values[point.index], 5),
               std::cmp_less(point.index, above) ? ", above the noise" : "", point.index + 1,
               percent_text(spectrum.rests()[point.index + 1]));
  };
  const std::optional<PlotPoint> held = plot.draw("singular values", size);
  return held ? std::optional(static_cast<int64_t>(held->index + 1)) : std::nullopt;
}

void draw_distribution(const Spectrum& spectrum, ImVec2 size) {
  const int bins = std::clamp(static_cast<int>(2 * std::sqrt(spectrum.values.size())), 6, 72);
  // A few giants would squeeze the rest into one bar.
  const double reach = std::max(spectrum.values.front(), spectrum.bulk.high);
  const double end = 1.02 * (spectrum.bulk.high > 0 ? std::min(reach, 3 * spectrum.bulk.high) : reach);
  const double width = end / bins;
  Plot plot{.x_text = [](double x) { return x < 0 ? "" : plain_number(x); },
            .y_text = [](double y) { return y < 0 ? "" : plain_number(y); }};
  plot.series = {{faded(colors().accent, 0.75F), PlotSeries::kBars}, {colors().warning}};
  std::vector<double> counts(bins + 1);
  for (const double value : spectrum.values) ++counts[static_cast<size_t>(std::min<double>(value / width, bins))];
  for (int bin = 0; bin < bins; ++bin) plot.series.front().add((bin + 0.5) * width, counts[bin]);
  constexpr int kPoints = 160;
  const auto [low, high] = spectrum.bulk;
  for (int i = 0; i <= kPoints && high - low > width; ++i) {
    const double value =
        std::lerp(low, high, std::clamp((1 - std::cos(3.14159 * i / kPoints)) / 2, low == 0 ? 1e-6 : 0, 1.0));
    plot.series.back().add(value, spectrum.bulk.density(value) * width * static_cast<double>(spectrum.values.size()));
  }
  plot.caption = "How many of each size, and what noise would give";
  if (counts.back() > 0)
    plot.caption += fmt("\n{} larger, up to {}", counts.back(), plain_number(spectrum.values.front()));
  if (size.y < dp(110)) plot.caption.clear();
  plot.describe = [&](PlotPoint point) {
    if (point.series == 1)
      return fmt("Noise of this level would lie from {} to {}", plain_number(spectrum.bulk.low),
                 plain_number(spectrum.bulk.high));
    return fmt("{} from {} to {}", counted(static_cast<int64_t>(counts[point.index]), "value"),
               plain_number(static_cast<double>(point.index) * width),
               plain_number(static_cast<double>(point.index + 1) * width));
  };
  plot.draw("distribution", size);
}

class SpectrumPanel final : public Panel {
 public:
  void draw(Session& session) override {
    SpectrumView& view = session.get<SpectrumView>();
    if (!view.follow(session.viewer())) {
      wrapped_text("A spectrum needs a matrix. Choose one, or reshape this tensor.", colors().faint);
      return;
    }
    const bool has_last_answer = view.spectrum.result() != nullptr && !view.spectrum.has_failed();
    if (!has_last_answer && draw_scan_state(session, view.spectrum, "Finding the singular values")) return;
    session.frame.busy = session.frame.busy || view.spectrum.is_busy();
    const Spectrum& spectrum = *view.spectrum.result();
    const bool is_flattened = session.viewer().plane().has_tiles();
    const std::string sentence =
        (is_flattened ? fmt("Taken as {}. ", shape_text(spectrum.shape)) : "") + spectrum.sentence();
    wrapped_text(sentence, colors().text);
    log_text("spectrum", sentence);
    if (spectrum.resolved() == 0) return;
    draw_rank_choice(session, view, spectrum);
    if (view.rank > 0 && view.low_rank.result() == nullptr && (view.low_rank.is_busy() || view.low_rank.has_failed())) {
      ImGui::SameLine(0, dp(18));
      draw_scan_state(session, view.low_rank, "Finding the vectors");
    } else {
      draw_figures(spectrum);
    }
    const ImVec2 room = ImGui::GetContentRegionAvail();
    const ImVec2 size((room.x - ImGui::GetStyle().ItemSpacing.x) / 2, std::max(room.y - dp(6), dp(40)));
    if (const std::optional<int64_t> rank = draw_values(spectrum, view.rank, size)) view.rank = *rank;
    ImGui::SameLine();
    draw_distribution(spectrum, size);
    view.follow(session.viewer());
    session.frame.busy = session.frame.busy || (view.rank > 0 && view.low_rank.is_busy());
  }
};

}  // namespace

std::unique_ptr<Panel> make_spectrum_panel() { return std::make_unique<SpectrumPanel>(); }

}  // namespace tensorloupe::ui
