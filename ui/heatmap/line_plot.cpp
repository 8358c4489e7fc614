#include "ui/heatmap/line_plot.h"

#include <algorithm>

#include "core/compute/memory.h"
#include "core/compute/statistics.h"
#include "core/picture/ticks.h"
#include "ui/kit/plot.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

Layout layout_of(PlaneLine line, const Plane& plane, const Layout& whole) {
  const Selection box = line.is_row ? plane.box_around({line.place, 0}, {line.place, plane.columns() - 1})
                                    : plane.box_around({0, line.place}, {plane.rows() - 1, line.place});
  return box.narrow(View(whole.shape)).resolve(whole).front();
}

}  // namespace

std::optional<PlaneLine> PlaneLine::to_plot(const Viewer& viewer) {
  const Plane& plane = viewer.plane();
  if (plane.rows() == 1) return plane.columns() > 1 ? std::optional(PlaneLine{true, 0}) : std::nullopt;
  if (plane.columns() == 1) return PlaneLine{false, 0};
  if (!viewer.targets_selection() || plane.has_tiles()) return std::nullopt;
  const auto [first, last] = plane.corners_of(*viewer.selection());
  if (first.row == last.row && last.column - first.column + 1 == plane.columns()) return PlaneLine{true, first.row};
  if (first.column == last.column && last.row - first.row + 1 == plane.rows()) return PlaneLine{false, first.column};
  return std::nullopt;
}

void LinePlot::draw(Stage& stage, const LazyTensor& tensor, PlaneLine line, const Canvas& canvas, float top,
                    float bottom) {
  const AxisCamera& camera = line.is_row ? canvas.camera.x() : canvas.camera.y();
  const Bins along = camera.visible_bins(static_cast<int>(1 / camera.step) + 1);  // So that it runs on to the edges.
  const Bins across = Bins::of_size(1, line.place, line.place + 1);
  const GridKey key{tensor, stage.viewer.plane(), Summary::min, line.is_row ? across : along,
                    line.is_row ? along : across};
  envelope_.request({key, line.is_row}, [&cache = stage.cache, key, line] {
    const Tensor loaded = cache.open(key.tensor);
    const auto values = [&](Summary summary) {
      return download_values(key.plane.summarize(loaded, key.rows, key.columns, summary));
    };
    const Statistics all = compute_statistics(loaded.with_layout(layout_of(line, key.plane, loaded.layout)));
    return Envelope{values(Summary::min), values(Summary::max),
                    all.finite() == 0 ? ColorScale{0, 1} : ColorScale{all.min.value(), all.max.value()}};
  });
  envelope_.poll(stage.frame.deadline);
  stage.frame.busy = stage.frame.busy || envelope_.is_busy();
  if (envelope_.answer() == nullptr || envelope_.answer()->key.second != line.is_row) return;

  const auto& [plotted, envelope] = *envelope_.answer();
  const Bins& bins = line.is_row ? plotted.first.columns : plotted.first.rows;
  // A row lies under its own cells. A column is turned on its side, and needs a ruler of its own.
  const ImVec2 min(line.is_row ? canvas.content_min().x : canvas.min.x, top);
  const ImVec2 max(line.is_row ? canvas.content_max().x : canvas.max.x, line.is_row ? bottom : bottom - dp(16));
  const auto position_under = [&](float x) { return camera.position_at((x - canvas.min.x) * canvas.pixels_per_unit); };
  Trace trace{.first = line.is_row ? position_under(min.x) : static_cast<double>(camera.first_visible()),
              .end = line.is_row ? position_under(max.x) : static_cast<double>(camera.end_visible())};
  const ColorScale& range = envelope.range;
  for (int64_t cell = 0; cell < bins.cells; ++cell) {
    const double x = static_cast<double>(bins.edge(cell) + bins.edge(cell + 1)) / 2;
    const double high = envelope.greatest[cell];
    const double low = envelope.least[cell];
    if (std::isfinite(high) && std::isfinite(low)) {
      trace.add(x, range.fraction(low, range.low, range.high), range.fraction(high, range.low, range.high));
    } else {
      trace.add_gap(x, to_imgui(all_colormaps().front().palette[range.shade(std::isfinite(high) ? low : high)]));
    }
  }
  for (const Tick& tick : value_ticks(range, std::clamp(static_cast<int>((bottom - top) / dp(36)), 2, 10)))
    trace.levels.push_back({tick.place, tick.label});
  trace.has_dots = static_cast<double>(max.x - min.x) / (trace.end - trace.first) >= dp(7);
  trace.draw(stage.logged("line plot").c_str(), min, max);
  if (line.is_row) return;
  for (const Tick& tick : ruler_ticks(stage.viewer.plane(), true, camera, camera.pixels * dp(70) / (max.x - min.x))) {
    const double share = (camera.position_at(tick.place) - trace.first) / (trace.end - trace.first);
    draw_text({std::lerp(min.x, max.x, static_cast<float>(share)), max.y + dp(3)}, {0.5F, 0}, tick.label,
              colors().faint, Font::small_number);
  }
}

}  // namespace tensorloupe::ui
