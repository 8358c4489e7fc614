#include "ui/features/inspect/layer_map.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/compare/explain.h"
#include "ui/kit/tile_grid.h"

namespace tensorloupe::ui {

LayerMap::LayerMap(const Document& document, std::span<const std::optional<double>> values, std::vector<Facts> facts)
    : map_(document.file().tensors, values), facts_(std::move(facts)) {
  for (const ModelMap::Role& role : map_.roles) {
    for (const ModelMap::Cell& cell : role.cells) {
      const double size = std::abs(cell.value);
      if (size > 0 && (least_ == 0 || size < least_)) least_ = size;
      greatest_ = std::max(greatest_, size);
    }
  }
}

std::string LayerMap::ratio_text(const ModelMap::Cell& cell) {
  return std::isfinite(cell.ratio) ? fmt(", {} times its role's median", short_real(cell.ratio, 3)) : "";
}

ImU32 LayerMap::color_of(const ModelMap::Cell& cell, const Colormap& colormap, Look look) const {
  constexpr double kWidestRatio = 4;
  if (facts_[cell.tensor].has_nan) return to_imgui(kNanColor);
  if (look.shows_errors && cell.value == 0) return colors().line;
  if (!look.is_relative && least_ == greatest_) return color_along(colormap, cell.value == 0 ? 0 : 1);
  if (!look.is_relative)
    return color_along(colormap, std::log(std::abs(cell.value) / least_) / std::log(greatest_ / least_));
  if (std::isnan(cell.ratio)) return colors().control;
  return color_along(colormap, 0.5 + std::log(cell.ratio) / std::log(kWidestRatio) / 2);
}

void LayerMap::draw(Session& session, const std::shared_ptr<Document>& document, Look look,
                    const std::function<std::string(const ModelMap::Cell&)>& describe) const {
  const Colormap& colormap =
      choose_colormap({.dark_background = session.viewer().display().dark_background}, look.is_relative);
  const auto figure = [&](double value) { return look.shows_errors ? percent_text(value) : short_real(value, 2); };
  if (look.has_legend) {
    look.is_relative ? draw_tile_legend(colormap, "¼ of its role's median", "4 times")
                     : draw_tile_legend(colormap, figure(least_), figure(greatest_));
  }
  const auto cell_at = [&](TilePlace place) -> const ModelMap::Cell& {
    return *std::ranges::find(map_.roles[place.row].cells, place.column, &ModelMap::Cell::column);
  };
  const TileGrid grid{
      map_.roles.size(),
      map_.layers.size() + 1,
      [&](size_t row) { return map_.roles[row].name; },
      [&](size_t column) { return column < map_.layers.size() ? std::to_string(map_.layers[column]) : "–"; },
      [&](size_t row) {
        std::vector<Tile> tiles;
        for (const ModelMap::Cell& cell : map_.roles[row].cells) {
          tiles.push_back({cell.column, color_of(cell, colormap, look), facts_[cell.tensor].mark,
                           cell.tensor == session.workspace.current().index()});
        }
        return tiles;
      },
      [&](TilePlace place) {
        const TensorHandle tensor{document, cell_at(place).tensor};
        return fmt("{}\n{}", tensor ? printable(tensor.name()) : "", describe(cell_at(place)));
      }};
  if (const std::optional<TilePlace> place = grid.draw("map"))
    session.workspace.select({document, cell_at(*place).tensor});
}

}  // namespace tensorloupe::ui
