#include "ui/heatmap/line_plot.h"

#include <algorithm>

#include "core/compute/memory.h"
#include "core/picture/ticks.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {

void LinePlot::draw(Stage& stage, const LazyTensor& tensor, const PictureFeed& feed, const Canvas& canvas, float top,
                    float bottom) {
  const AxisCamera& axis = canvas.camera.x();
  const int margin = static_cast<int>(1 / axis.step) + 1;  // So that the line runs on to the edges.
  const GridKey key{tensor, stage.viewer.plane(), Summary::min, Bins::of_size(1, 0, 1), axis.visible_bins(margin)};
  envelope_.request(key, [&cache = stage.cache, key] {
    const auto values = [&](Summary summary) {
      return download_values(key.plane.summarize(cache.open(key.tensor), key.rows, key.columns, summary));
    };
    return Envelope{values(Summary::min), values(Summary::max)};
  });
  envelope_.poll(stage.frame.deadline);
  stage.frame.busy = stage.frame.busy || envelope_.is_busy();
  const auto* spread = feed.element_spread();
  if (envelope_.answer() == nullptr || spread == nullptr || spread->result.statistics.finite() == 0) return;

  const ColorScale range{spread->result.statistics.min.value(), spread->result.statistics.max.value()};
  const auto y_at = [&](double place) {
    return std::lerp(bottom, top, static_cast<float>(std::clamp(place, 0.0, 1.0)));
  };
  const auto y_of = [&](double value) { return y_at(range.fraction(value, range.low, range.high)); };
  const float left = canvas.content_min().x;
  const float right = canvas.content_max().x;
  ImDrawList& list = *ImGui::GetWindowDrawList();
  for (const Tick& tick : value_ticks(range, std::min(10, static_cast<int>((bottom - top) / dp(44))))) {
    const float y = std::round(y_at(tick.place));
    list.AddRectFilled({left, y}, {right, y + 1}, tick.label == "0" ? colors().faint : colors().line);
    draw_text({right + dp(8), y}, {0, 0.5F}, tick.label, colors().faint, Font::small_number);
  }
  log_area("line plot", {left, top}, {right, bottom});

  const auto& [plotted, envelope] = *envelope_.answer();
  const Bins& bins = plotted.columns;
  const ImU32 color = colors().accent;
  list.PushClipRect({left, top - dp(6)}, {right, bottom + dp(6)}, true);
  std::optional<ImVec2> previous;
  for (int64_t cell = 0; cell < bins.cells; ++cell) {
    const float x = canvas.screen_x(static_cast<double>(bins.edge(cell) + bins.edge(cell + 1)) / 2);
    if (!std::isfinite(envelope.greatest[cell])) {
      list.AddRectFilled({x - 1, top}, {x + 1, bottom},
                         to_imgui(all_colormaps().front().palette[range.shade(envelope.greatest[cell])]));
      previous.reset();
      continue;
    }
    const ImVec2 low(x, y_of(envelope.least[cell]));
    const ImVec2 high(x, y_of(envelope.greatest[cell]));
    if (previous) list.AddLine(*previous, {x, std::clamp(previous->y, high.y, low.y)}, color, dp(1));
    list.AddLine(low + ImVec2(0, 0.5F), high - ImVec2(0, 0.5F), color, dp(1));
    if (canvas.cell_size().x >= dp(7)) list.AddCircleFilled(low + ImVec2(0.5F, 0.5F), dp(3), color);
    previous = (low + high) / 2;
  }
  list.PopClipRect();
}

}  // namespace tensorloupe::ui
