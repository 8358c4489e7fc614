#include "ui/features/live/blow_up_view.h"

#include <algorithm>
#include <cmath>

#include "ui/kit/tile_grid.h"
#include "ui/state/actions.h"
#include "ui/state/commands.h"
#include "ui/state/drawer_widgets.h"

namespace tensorloupe::ui {

void show_first_bad(Session& session, const link::BlowUp& blow_up) {
  const std::shared_ptr<Document> evidence = session.workspace.current().document;
  const std::vector<NamedTensor>& tensors = evidence->file().tensors;
  const auto found = std::ranges::find(tensors, blow_up.first_bad, &NamedTensor::name);
  if (found == tensors.end()) return;
  show_whole(session, {evidence, static_cast<size_t>(found - tensors.begin())});
  if (is_inside(blow_up.cell, found->tensor.layout.shape)) go_to(session, blow_up.cell);
}

void BlowUpView::draw(Session& session, const link::BlowUp& blow_up) {
  wrapped_text(printable(blow_up.sentence), colors().error, Font::strong);
  log_text("blow-up", blow_up.sentence);
  if (button("First bad value", "Go back to it.")) show_first_bad(session, blow_up);
  if (blow_up.layers.empty() || blow_up.layers.front().gradient_sizes.empty()) return;
  ImGui::SameLine(0, dp(12));
  ImGui::SetNextItemWidth(dp(240));
  segmented("Figure",
            std::array{Option{"Gradient size", "The norm of each layer's gradients, before any clipping."},
                       Option{"Update ÷ weight", "How far the step before moved the weights, from a sample of them."}},
            measure_);
  const auto figures = [&](size_t row) -> const std::vector<double>& {
    return measure_ == 0 ? blow_up.layers[row].gradient_sizes : blow_up.layers[row].update_ratios;
  };
  double least = HUGE_VAL;
  double greatest = 0;
  for (size_t row = 0; row < blow_up.layers.size(); ++row) {
    for (const double figure : figures(row)) {
      if (figure > 0 && std::isfinite(figure))
        std::tie(least, greatest) = std::pair(std::min(least, figure), std::max(greatest, figure));
    }
  }
  const Colormap& colormap = choose_colormap({.dark_background = session.viewer().display().dark_background}, false);
  ImGui::SameLine(0, dp(12));
  greatest > 0 ? draw_tile_legend(colormap, short_real(least, 2), short_real(greatest, 2)) : ImGui::NewLine();
  const size_t steps = figures(0).size();
  const auto step_of = [&](size_t column) {
    return with_commas(blow_up.step - static_cast<int64_t>(steps - 1 - column));
  };
  const TileGrid grid{
      blow_up.layers.size(),
      steps,
      [&](size_t row) { return blow_up.layers[row].name; },
      step_of,
      [&](size_t row) {
        std::vector<Tile> tiles;
        for (size_t column = 0; column < steps; ++column) {
          const double figure = figures(row)[column];
          const double place = greatest > least ? std::log(figure / least) / std::log(greatest / least) : 0.5;
          if (!std::isnan(figure))
            tiles.push_back(
                {column, std::isinf(figure) ? to_imgui(kNanColor) : color_along(colormap, figure > 0 ? place : 0)});
        }
        return tiles;
      },
      [&](TilePlace place) {
        const double figure = figures(place.row)[place.column];
        return fmt("{} at step {}: {}", printable(blow_up.layers[place.row].name), step_of(place.column),
                   std::isinf(figure) ? "NaN or Inf" : short_real(figure, 3));
      },
      steps - 1};
  grid.draw("record");
}

}  // namespace tensorloupe::ui
