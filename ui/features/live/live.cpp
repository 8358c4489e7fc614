#include "ui/features/live/live.h"

#include <algorithm>
#include <cmath>

#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/compute/distribution.h"
#include "core/tensor/encoding.h"
#include "ui/features/live/blow_up_view.h"
#include "ui/kit/frame_log.h"
#include "ui/kit/plot.h"
#include "ui/kit/table.h"
#include "ui/kit/widgets.h"
#include "ui/state/actions.h"
#include "ui/state/drawer_widgets.h"

namespace tensorloupe::ui {
namespace {

using Measure = Trend::Measure;

// Each span is drawn from its least value to its greatest, and joined to the one before.
void draw_sparkline(const Trend& trend, Measure measure, Interval steps, ImVec2 min, ImVec2 max) {
  const auto which = static_cast<size_t>(measure);
  Interval range{kInfinity, -kInfinity};
  for (const Trend::Span& span : trend.spans())
    range = {std::min(range.low, span.low.at(which)), std::max(range.high, span.high.at(which))};
  const auto between = [](float from, float to, double value, Interval ends) {
    const double share = ends.high > ends.low ? (value / 2 - ends.low / 2) / (ends.high / 2 - ends.low / 2) : 0.5;
    return std::lerp(from, to, static_cast<float>(share));
  };
  ImDrawList& list = *ImGui::GetWindowDrawList();
  std::optional<ImVec2> last;
  for (const Trend::Span& span : trend.spans()) {
    const float x = between(min.x, max.x, static_cast<double>(span.last_step), steps);
    if (span.has_nonfinite) list.AddRectFilled({x - dp(1), min.y}, {x + dp(1), max.y}, colors().error);
    if (span.low.at(which) > span.high.at(which)) {
      last.reset();
      continue;
    }
    const float bottom = between(max.y, min.y, span.low.at(which), range);
    const float top = between(max.y, min.y, span.high.at(which), range);
    const ImVec2 middle(x, (top + bottom) / 2);
    if (bottom - top > 1) list.AddLine({x, top}, {x, bottom}, faded(colors().accent, 0.45F), dp(1));
    if (last) list.AddLine(*last, middle, colors().accent, dp(1.2F));
    last = middle;
  }
  if (last) list.AddCircleFilled(*last, dp(2.2F), colors().accent);
}

std::string value_text(const Statistics& statistics, Measure measure) {
  const double value = Trend::measured(statistics, measure);
  if (std::isnan(value)) return "–";
  return measure == Measure::zeros ? short_real(100 * value, 3) + "%" : short_real(value);
}

std::vector<TableCell> cells_for(const LiveSource& source, const LiveSource::Entry& entry, Measure measure,
                                 bool is_still) {
  if (!entry.latest) {
    const char* remark = entry.absent_at ? "has no value" : source.takes_requests() ? "not sent yet" : "was not sent";
    return {{entry.listed.name, colors().faint}, {remark, colors().faint, Font::small}};
  }
  const Statistics& statistics = entry.latest->statistics;
  const int64_t nonfinite = statistics.count - statistics.finite();
  return {{entry.listed.name, nonfinite > 0 ? colors().error : colors().text},
          {"", 0},
          {value_text(statistics, measure), colors().text, Font::number},
          {nonfinite > 0 ? short_count(nonfinite) : "", colors().error, Font::number},
          {with_commas(entry.latest->step),
           is_still && entry.latest->step != source.step() ? colors().warning : colors().faint, Font::number}};
}

// On the run's own steps. Where samples have merged, the curve goes through both their extremes.
void draw_curve(const LiveSource::Entry& entry) {
  constexpr auto kValue = static_cast<size_t>(Measure::mean);
  Plot plot{
      .series = {{colors().accent}, {colors().error, PlotSeries::kDots}},
      .x_text = [](double step) { return step >= 0 && step == std::rint(step) ? with_commas(std::llround(step)) : ""; },
      .y_text = [](double value) { return short_real(value, 3); }};
  Interval range{kInfinity, -kInfinity};
  for (const Trend::Span& span : entry.trend.spans()) {
    const auto step = static_cast<double>(span.last_step);
    if (span.low[kValue] < span.high[kValue])
      plot.series[0].add(static_cast<double>(span.first_step), span.high[kValue]);
    plot.series[0].add(step, span.low[kValue]);
    range = {std::min(range.low, span.low[kValue]), std::max(range.high, span.high[kValue])};
    if (span.has_nonfinite) plot.series[1].add(step, 0);
  }
  std::ranges::fill(plot.series[1].ys, std::isfinite(range.high) ? range.high : 0);
  plot.is_logarithmic = range.low > 0 && range.high > 30 * range.low;
  plot.describe = [&](PlotPoint point) {
    const PlotSeries& series = plot.series[point.series];
    return fmt("Step {}: {}", plot.x_text(series.xs[point.index]),
               point.series == 0 ? short_real(series.ys[point.index], 6) : "NaN or Inf");
  };
  plot.draw("curve", ImGui::GetContentRegionAvail());
  const std::span<const Trend::Span> spans = entry.trend.spans();
  log_text("curve", fmt("{} points, steps {} to {}", spans.size(), spans.front().first_step, spans.back().last_step));
}

class LivePanel final : public Panel {
 public:
  bool is_brief(const Session& session) const override { return current_source(session) == nullptr; }

  void draw(Session& session) override {
    const LiveSource* source = current_source(session);
    if (source == nullptr) return draw_invitation(session);
    if (source->blow_up() != nullptr) return blow_up_.draw(session, *source->blow_up());
    const size_t index = session.workspace.current().index();
    const bool is_curve = document(session)->roster() == 0 && index < source->entries().size() &&
                          !source->is_watched() && source->entries()[index].listed.shape.empty() &&
                          source->entries()[index].trend.spans().size() > 1;
    draw_controls(session, !is_curve);
    const bool has_trouble = draw_trouble(*source);

    if (is_curve) return draw_curve(source->entries()[index]);
    if (document(session)->roster() != 0) return;  // Its places are no longer the program's.
    const std::span<const LiveSource::Entry> entries = source->entries();
    const TensorHandle current = session.workspace.current();
    std::vector<size_t> rows;
    Interval steps{kInfinity, static_cast<double>(source->step())};
    for (size_t i = 0; i < entries.size(); ++i) {
      if (!matches_filter(entries[i].listed.name, session.filter)) continue;
      if (i == current.index()) table_.chosen = rows.size();
      rows.push_back(i);
      if (const auto spans = entries[i].trend.spans(); !spans.empty())
        steps.low = std::min(steps.low, static_cast<double>(spans.front().last_step));
    }
    const auto measure = static_cast<Measure>(measure_);
    const std::string over_time = steps.low < steps.high ? fmt("Steps {} to {}", with_commas(std::llround(steps.low)),
                                                               with_commas(source->step()))
                                                         : "";
    const auto columns =
        std::to_array<TableColumn>({{"Tensor", -1},
                                    {over_time.c_str(), -1},
                                    {"Now", 92, TableColumn::kNumber},
                                    {has_trouble ? "NaN, Inf" : "", has_trouble ? 72.0F : 1.0F, TableColumn::kNumber},
                                    {"At step", 76, TableColumn::kNumber}});
    const auto cells = [&](size_t row) {
      session.frame.listed.push_back({current.document, rows[row]});
      return cells_for(*source, entries[rows[row]], measure,
                       session.get<LivePrograms>().is_paused || !source->takes_requests());
    };
    table_.decorate = [&](size_t row, std::span<const float> edges, float middle) {
      const Trend& trend = entries[rows[row]].trend;
      draw_sparkline(trend, measure, steps, {edges[1] + dp(3), middle - dp(8)}, {edges[2] - dp(8), middle + dp(8)});
      log_text("samples " + entries[rows[row]].listed.name, std::to_string(trend.spans().size()));
    };
    if (const auto picked = table_.draw("live", columns, rows.size(), cells, session.requests.list_step))
      session.workspace.select({current.document, rows[*picked]});
  }

 private:
  static void draw_invitation(Session& session) {
    if (const std::shared_ptr<Document> live = session.get<LivePrograms>().latest_document()) {
      if (button("Go to the live document", "Show what the program sends.", {}, Emphasis::primary))
        session.workspace.select({live, most_telling_tensor(live->file())});
      return wrapped_text(fmt("This document stands still. The program's tensors are in {}.", printable(live->title())),
                          colors().faint);
    }
    label_text("import tensorloupe; tensorloupe.watch(model)", colors().text, Font::number);
    wrapped_text(
        "With that line in a training script, its weights and gradients move here as it runs. "
        "tensorloupe.show(x) sends any tensor once.",
        colors().faint);
  }

  void draw_controls(Session& session, bool has_measures) {
    action_button(session, "Pause", session.get<LivePrograms>().is_paused ? "Resume###pause" : "Pause###pause", dp(72));
    log_item("Pause");
    if (!has_measures) return;
    ImGui::SameLine();
    action_button(session, "Fetch all");
    ImGui::SameLine(0, dp(14));
    const std::array options{Option{"RMS", "The root of the mean square."}, Option{"Mean", "Of the finite values."},
                             Option{"Std", "The standard deviation."}, Option{"Peak", "The largest finite magnitude."},
                             Option{"Zeros", "The share of the values that are zero."}};
    ImGui::SetNextItemWidth(std::min(dp(270), ImGui::GetContentRegionAvail().x));
    segmented("Measure", options, measure_);
  }

  static bool draw_trouble(const LiveSource& source) {
    const std::string text = source.trouble();
    if (text.empty()) return false;
    continue_line(text_size(text, Font::label).x, dp(14));
    draw_summary("live trouble", text, colors().error);
    return true;
  }

  BlowUpView blow_up_;
  Table table_;
  int measure_ = 0;
};

}  // namespace

const LiveSource* current_source(const Session& session) {
  return session.get<LivePrograms>().source_of(session.workspace.current().document);
}

std::string live_status(const Session& session, const LiveSource& source) {
  const size_t index = session.workspace.current().index();
  const Snapshot* shown =
      index < source.entries().size() && source.entries()[index].latest ? &*source.entries()[index].latest : nullptr;
  const bool has_ended = source.is_watched() ? !source.takes_requests() : !source.is_connected();
  const char* state = session.get<LivePrograms>().is_fetching() ? "Fetching all"
                      : session.get<LivePrograms>().is_paused   ? (has_ended ? "Paused, and ended" : "Paused")
                      : has_ended                               ? "Ended"
                                                                : "Live";
  std::string text = fmt("{}  ·  {}", state, printable(source.program()));
  if (shown == nullptr) return text;
  if (source.is_watched() || shown->step > 1) text += "  ·  step " + with_commas(shown->step);
  return text + (shown->came_by_gpu ? "  ·  CUDA IPC" : "  ·  shared memory");
}

void ask_programs(Session& session) {
  for (size_t place = 0; place < session.panes.count(); ++place) {
    if (place != session.panes.focus())
      session.frame.listed.insert(session.frame.listed.begin(), session.panes.at(place).viewer.tensor());
  }
  session.get<LivePrograms>().ask(session.workspace.current(), session.frame.listed,
                                  needs_every_tensor(activity_of(session)));
}

Feature live_feature() {
  // clang-format off
  std::vector<Action> actions{
    separated(tab_action("Debug", "Live", ImGuiKey_F12, "Follow the tensors of a running program.")),
    {"Debug", "Pause", ImGuiKey_Period, "Hold a running program's tensors still. The program goes on.",
     [](const Session& s) { return s.get<LivePrograms>().is_paused || current_source(s) != nullptr; },
     [](Session& s) { s.get<LivePrograms>().is_paused ^= true; }, [](const Session& s) { return s.get<LivePrograms>().is_paused; }},
    {"Debug", "Fetch all", kShift | ImGuiKey_Period, "Take every tensor from one step and pause, to save or compare them.",
     [](const Session& s) { return current_source(s) != nullptr && current_source(s)->takes_requests(); },
     [](Session& s) { s.get<LivePrograms>().fetch_all(document(s)); }},
  };
  // clang-format on
  return {.actions = std::move(actions),
          .tabs = {{"Live", 70, []() -> std::unique_ptr<Panel> { return std::make_unique<LivePanel>(); },
                    Activity::looking, true}},
          .install =
              [](Session& session) {
                session.add<LivePrograms>(session.cache, session.jobs, session.workspace, session.wake);
              },
          .begin_frame =
              [](Session& session, bool holds_still) {
                if (session.get<LivePrograms>().take_news(holds_still)) session.preferences.tab = "Live";
                if (const LiveSource* source = session.get<LivePrograms>().take_blow_up()) {
                  session.preferences.tab = "Live";
                  session.jobs.attempt([&] { show_first_bad(session, *source->blow_up()); });
                }
              }};
}

}  // namespace tensorloupe::ui
