#include <algorithm>
#include <cmath>

#include "ui/features/look/look.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {
namespace {

constexpr int kBars = 88;

struct Survey {
  Statistics statistics;
  Histogram histogram;
};

// All the values, unless outliers would squeeze the rest into a few bars.
Binning histogram_bins(const Spread& spread, DType dtype) {
  if (spread.statistics.finite() == 0) return Binning::even(0, 1, kBars);
  double low = spread.statistics.min.value();
  double high = spread.statistics.max.value();
  if (const double margin = spread.bulk.high / 2 - spread.bulk.low / 2; margin > 0) {
    low = std::max(low, spread.bulk.low - margin);
    high = std::min(high, spread.bulk.high + margin);
  }
  const Kind kind = info(dtype).encoding.kind;
  if (kind == Kind::floating || kind == Kind::complex || high - low > 1e6 || std::abs(high) > 1e15)
    return Binning::even(low, high, low < high ? kBars : 1);
  // Equally many whole numbers in every bar.
  const double count = std::floor(high) - std::ceil(low) + 1;
  const double per_bar = std::ceil(count / kBars);
  const double bars = std::max(1.0, std::ceil(count / per_bar));
  return Binning::even(std::ceil(low) - 0.5, std::ceil(low) - 0.5 + bars * per_bar, static_cast<int>(bars));
}

std::string share_text(int64_t part, int64_t whole) {
  if (part == 0) return "0";
  return fmt("{} ({}%)", with_commas(part),
             short_real(100.0 * static_cast<double>(part) / static_cast<double>(whole), 3));
}

// Drags one end of the colour range along the histogram.
void draw_range_handle(Session& session, const ColorScale& scale, bool upper, const Binning& bins, ImVec2 min,
                       ImVec2 max) {
  const double place = std::clamp(ColorScale().fraction(upper ? scale.high : scale.low, bins.low, bins.high), 0.0, 1.0);
  const float x = std::round(std::lerp(min.x, max.x, static_cast<float>(place)));
  const char* name = upper ? "Upper handle" : "Lower handle";
  ImGui::SetCursorScreenPos({x - dp(5), min.y});
  ImGui::InvisibleButton(name, {dp(10), max.y - min.y});
  log_item(name);
  tooltip("Drag to set this end of the colour range.");
  const bool lit = ImGui::IsItemHovered() || ImGui::IsItemActive();
  if (lit) ImGui::SetMouseCursor(ImGuiMouseCursor_ResizeEW);
  ImDrawList& list = *ImGui::GetWindowDrawList();
  list.AddRectFilled({x, min.y}, {x + dp(1), max.y}, lit ? colors().accent : faded(colors().faint, 0.6F));
  list.AddCircleFilled({x + 0.5F, min.y + dp(3)}, dp(3), lit ? colors().accent : colors().faint);
  if (!ImGui::IsItemActive() || ImGui::GetIO().MouseDelta.x == 0) return;
  Interval range{scale.low, scale.high};
  (upper ? range.high : range.low) =
      std::lerp(bins.low, bins.high, std::clamp((ImGui::GetMousePos().x - min.x) / (max.x - min.x), 0.0F, 1.0F));
  if (range.low < range.high) {
    change_display(session, [&](DisplaySettings& display) {
      display.range.mode = RangeRule::Mode::manual;
      display.range.manual = range;
    });
  }
}

class StatisticsPanel final : public Panel {
 public:
  void draw(Session& session) override {
    const Survey* survey = request_survey(session);
    const Statistics statistics = survey != nullptr ? survey->statistics : Statistics();
    draw_histogram(session, survey);
    // Dimmed while the numbers describe older values.
    const ImU32 color = surveys_ && surveys_->is_current() ? colors().text : colors().faint;
    const auto known = [&](const std::string& text) { return survey != nullptr ? text : "…"; };
    const auto finite = [&](const std::string& text) { return known(statistics.finite() > 0 ? text : "none"); };
    const bool complex = is_complex(session.viewer().drawn().dtype) && side_ != DiffView::Side::difference;
    if (const std::string label = session.diff_view().label_of(side_); !label.empty())
      fact("Of", label, colors().accent);
    fact(session.viewer().targets_selection() ? "Selected" : "Count",
         with_commas(element_count(session.viewer().target().shape())), colors().text);
    fact(complex ? "Min |z|" : "Min", finite(to_text(statistics.min)), color);
    fact(complex ? "Max |z|" : "Max", finite(to_text(statistics.max)), color);
    // Enough digits of the mean to tell the values apart.
    const double ratio = statistics.deviation > 0 ? std::abs(statistics.mean) / statistics.deviation : 1;
    fact(complex ? "Mean |z|" : "Mean",
         finite(short_real(statistics.mean, 7 + static_cast<int>(std::log10(std::clamp(ratio, 1.0, 1e10))))), color);
    fact(complex ? "Std |z|" : "Std", finite(short_real(statistics.deviation, 7)), color);
    fact("Zeros", known(share_text(statistics.zeros, statistics.count)), color);
    fact("NaN, Inf", known(fmt("{}, {}", with_commas(statistics.nan), with_commas(statistics.infinite))),
         statistics.nan + statistics.infinite > 0 ? colors().error : color);
  }

 private:
  const Survey* request_survey(Session& session) {
    Viewer& viewer = session.viewer();
    DiffView& diff_view = session.diff_view();
    if (!surveys_ || scene_ != viewer.scene() || side_ != diff_view.subject())
      surveys_.emplace(session.queues.statistics);
    scene_ = viewer.scene();
    side_ = diff_view.subject();
    const LazyTensor* subject = diff_view.tensor_of(side_, viewer);
    if (subject == nullptr || subject->storage->damage() != nullptr) return nullptr;
    LazyTensor tensor = *subject;
    const PictureFeed& feed = side_ == DiffView::Side::own     ? viewer.feed()
                              : side_ == DiffView::Side::other ? diff_view.other_feed()
                                                               : diff_view.difference_feed();
    std::optional<Spread> spread;
    if (viewer.targets_selection()) {
      tensor = apply_view(tensor, viewer.target_in_view());
    } else if (const auto* known = feed.element_spread()) {
      std::tie(tensor, spread) = std::pair(known->key.first, known->result);
    } else if (tensor.layout.count() > 0) {
      return nullptr;  // The picture's survey is on its way.
    }
    surveys_->request(tensor, [&cache = session.cache, tensor, spread] {
      const Tensor loaded = cache.open(tensor);
      const Spread found = spread ? *spread : Spread::of_elements(loaded, RangeRule().tail());
      return Survey{found.statistics, compute_histogram(loaded, histogram_bins(found, tensor.dtype))};
    });
    session.frame.busy = session.frame.busy || surveys_->is_busy();
    return surveys_->result();
  }

  void draw_histogram(Session& session, const Survey* survey) {
    const ImVec2 corner = ImGui::GetCursorScreenPos();
    const ImVec2 min = corner + dp(3, 0);
    const ImVec2 max = corner + ImVec2(ImGui::GetContentRegionAvail().x - dp(4), dp(68));
    ImGui::SetNextItemAllowOverlap();
    const bool clicked = ImGui::InvisibleButton("Histogram", {std::max(max.x - corner.x, 1.0F), dp(84)});
    log_item("Histogram");
    if (survey == nullptr) return;
    if (const Statistics& all = survey->statistics; all.finite() == 0 || to_text(all.min) == to_text(all.max)) {
      const char* text = all.finite() == 0 ? "No finite values" : "No spread to chart";
      log_text("Histogram", text);
      return draw_text((min + max) / 2, {0.5F, 0}, text, colors().faint, Font::label);
    }
    const ImVec2 after = ImGui::GetCursorScreenPos();
    const Histogram& histogram = survey->histogram;
    const Binning& bins = histogram.binning;
    // Unless the user has chosen, logarithmic when one bar would dwarf the others.
    const bool log_counts =
        log_counts_.value_or(bins.bins > 16 && std::ranges::max(histogram.counts) > survey->statistics.finite() / 4);
    if (clicked) log_counts_ = !log_counts;
    const float bar_width = (max.x - min.x) / static_cast<float>(bins.bins);
    const int hovered = static_cast<int>(
        std::clamp((ImGui::GetMousePos().x - min.x) / bar_width, 0.0F, static_cast<float>(bins.bins - 1)));
    tooltip(fmt("{} to {}: {}\n{} below the chart, {} above.\nClick for {} counts.", short_real(bins.edge(hovered)),
                short_real(bins.edge(hovered + 1)), with_commas(histogram.counts[hovered]),
                with_commas(histogram.below), with_commas(histogram.above), log_counts ? "linear" : "logarithmic"));

    const bool is_difference = side_ == DiffView::Side::difference;
    const std::optional<Coloring>& coloring =
        is_difference ? session.diff_view().difference_coloring() : session.viewer().coloring();
    const auto height_of = [&](int64_t count) {
      return log_counts ? std::log1p(static_cast<float>(count)) : static_cast<float>(count);
    };
    const float tallest = std::max(height_of(std::ranges::max(histogram.counts)), 1e-6F);
    ImDrawList& list = *ImGui::GetWindowDrawList();
    for (int bin = 0; bin < bins.bins; ++bin) {
      const float left = std::round(min.x + bar_width * static_cast<float>(bin));
      const float right = std::round(min.x + bar_width * static_cast<float>(bin + 1));
      const float base = max.y - dp(7);
      const float height = histogram.counts[bin] == 0
                               ? 0
                               : std::max(dp(1), height_of(histogram.counts[bin]) / tallest * (base - min.y - dp(4)));
      list.AddRectFilled({left, std::round(base - height)}, {right, base}, faded(colors().accent, 0.6F));
      if (coloring)
        list.AddRectFilled({left, base + dp(2)}, {right, max.y},
                           to_imgui(coloring->color(bins.edge(bin) / 2 + bins.edge(bin + 1) / 2)));
    }
    int digits = 3;
    while (digits < 17 && bins.low < bins.high && short_real(bins.low, digits) == short_real(bins.high, digits))
      ++digits;
    draw_text({min.x, max.y + dp(2)}, {0, 0}, (histogram.below > 0 ? "‹ " : "") + short_real(bins.low, digits),
              colors().faint, Font::small_number);
    draw_text({max.x, max.y + dp(2)}, {1, 0}, short_real(bins.high, digits) + (histogram.above > 0 ? " ›" : ""),
              colors().faint, Font::small_number);
    if (log_counts)
      draw_text({(min.x + max.x) / 2, max.y + dp(2)}, {0.5F, 0}, "log counts", colors().faint, Font::small_number);
    // The range that the handles set is that of the values.
    if (!coloring || bins.low == bins.high || is_difference) return;
    for (const bool upper : {false, true}) draw_range_handle(session, coloring->scale, upper, bins, min, max);
    ImGui::SetCursorScreenPos(after);
  }

  std::optional<Latest<LazyTensor, Survey>> surveys_;
  uint64_t scene_ = 0;
  DiffView::Side side_ = DiffView::Side::own;
  std::optional<bool> log_counts_;
};

}  // namespace

std::unique_ptr<Panel> make_statistics_panel() { return std::make_unique<StatisticsPanel>(); }

}  // namespace tensorloupe::ui
