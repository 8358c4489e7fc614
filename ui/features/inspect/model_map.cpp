#include "core/analysis/check/model_map.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ui/features/inspect/inspect.h"
#include "ui/kit/tile_grid.h"
#include "ui/state/commands.h"
#include "ui/state/drawer_widgets.h"

namespace tensorloupe::ui {
namespace {

constexpr double kWidestRatio = 4;

class ModelMapPanel final : public Panel {
 public:
  void draw(Session& session) override {
    const std::shared_ptr<Document> document = session.workspace.current().document;
    DocumentChecks::Scan& scan = session.get<DocumentChecks>().start(document);
    const bool changed = draw_choices();
    continue_line(dp(260), dp(14));
    const bool is_unfinished = draw_scan_state(session, scan, "Reading every value");
    if (scan.result() == nullptr) return;
    const CheckedDocument& checked = **scan.result();
    if (changed || mapped_.lock() != *scan.result()) build(*document, checked.report);
    mapped_ = *scan.result();
    const Colormap& colormap =
        choose_colormap({.dark_background = session.viewer().display().dark_background}, is_relative());
    if (!is_unfinished) {
      is_relative() ? draw_tile_legend(colormap, "¼ of its role's median", "4 times")
                    : draw_tile_legend(colormap, short_real(least_, 2), short_real(greatest_, 2));
    }
    draw_grid(session, document, checked, colormap);
  }

 private:
  bool is_relative() const { return scale_ == 0; }

  bool draw_choices() {
    std::vector<Option> options;
    for (const MapStatistic& statistic : all_map_statistics())
      options.push_back({std::string(statistic.name), std::string(statistic.description)});
    ImGui::SetNextItemWidth(dp(120));
    const bool changed = dropdown("Statistic", options, statistic_, "What the colours show.");
    ImGui::SameLine();
    ImGui::SetNextItemWidth(dp(190));
    segmented("Scale",
              std::array{Option{"Within its role", "Against the same tensor in the other layers."},
                         Option{"Absolute", "On one logarithmic scale."}},
              scale_);
    return changed;
  }

  void build(const Document& document, const CheckReport& report) {
    map_.emplace(document.file().tensors, report, all_map_statistics()[statistic_]);
    least_ = greatest_ = 0;
    for (const ModelMap::Role& role : map_->roles) {
      for (const ModelMap::Cell& cell : role.cells) {
        const double size = std::abs(cell.value);
        if (size > 0 && (least_ == 0 || size < least_)) least_ = size;
        greatest_ = std::max(greatest_, size);
      }
    }
  }

  ImU32 color_of(const ModelMap::Cell& cell, const Statistics& statistics, const Colormap& colormap) const {
    if (statistics.nan > 0) return to_imgui(kNanColor);
    if (!is_relative())
      return color_along(colormap, std::log(std::abs(cell.value) / least_) / std::log(greatest_ / least_));
    if (std::isnan(cell.ratio)) return colors().control;
    return color_along(colormap, 0.5 + std::log(cell.ratio) / std::log(kWidestRatio) / 2);
  }

  const ModelMap::Cell& cell_at(TilePlace place) const {
    return *std::ranges::find(map_->roles[place.row].cells, place.column, &ModelMap::Cell::column);
  }

  std::string describe(const ModelMap::Cell& cell, const TensorHandle& tensor, const CheckReport& report) const {
    std::string text = fmt("{}\n{} {}", tensor ? printable(tensor.name()) : "", all_map_statistics()[statistic_].name,
                           short_real(cell.value));
    if (std::isfinite(cell.ratio)) text += fmt(", {} times its role's median", short_real(cell.ratio, 3));
    for (const Finding& finding : report.findings) {
      if (finding.tensor == cell.tensor || std::ranges::count(finding.tensors, cell.tensor) > 0)
        text += "\n" + finding.message;
    }
    return text;
  }

  void draw_grid(Session& session, const std::shared_ptr<Document>& document, const CheckedDocument& checked,
                 const Colormap& colormap) const {
    const ModelMap& map = *map_;
    const TileGrid grid{
        map.roles.size(),
        map.layers.size() + 1,
        [&](size_t row) { return map.roles[row].name; },
        [&](size_t column) { return column < map.layers.size() ? std::to_string(map.layers[column]) : "–"; },
        [&](size_t row) {
          std::vector<Tile> tiles;
          for (const ModelMap::Cell& cell : map.roles[row].cells) {
            const Severity worst = checked.worst[cell.tensor].value_or(Severity::note);
            tiles.push_back({cell.column, color_of(cell, checked.report.tensors[cell.tensor].statistics, colormap),
                             worst == Severity::note ? 0 : severity_color(worst),
                             cell.tensor == session.workspace.current().index()});
          }
          return tiles;
        },
        [&](TilePlace place) { return describe(cell_at(place), {document, cell_at(place).tensor}, checked.report); }};
    if (const std::optional<TilePlace> place = grid.draw("map"))
      session.workspace.select({document, cell_at(*place).tensor});
  }

  int statistic_ = 0;
  int scale_ = 0;
  std::weak_ptr<const CheckedDocument> mapped_;
  std::optional<ModelMap> map_;
  double least_ = 0;
  double greatest_ = 0;
};

}  // namespace

std::unique_ptr<Panel> make_model_map_panel() { return std::make_unique<ModelMapPanel>(); }

}  // namespace tensorloupe::ui
