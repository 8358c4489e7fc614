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

// What is known of a tensor besides its figure.
struct TileFacts {
  bool has_nan = false;
  ImU32 mark = 0;
};

class ModelMapPanel final : public Panel {
 public:
  void draw(Session& session) override {
    const std::shared_ptr<Document> document = session.workspace.current().document;
    Comparison& comparison = session.get<Comparison>();
    const bool is_compared = comparison.pinned_label() == nullptr &&
                             (document == comparison.document(0) || document == comparison.document(1));
    if (is_compared != std::exchange(is_compared_, is_compared))
      choose(is_compared ? kError : std::min(statistic_, kError - 1));
    draw_choices();
    continue_line(dp(260), dp(14));
    comparison.is_mapped = statistic_ == kError;
    comparison.is_mapped ? draw_errors(session, document) : draw_statistic(session, document);
  }

 private:
  static inline const int kError = static_cast<int>(all_map_statistics().size());

  void draw_statistic(Session& session, const std::shared_ptr<Document>& document) {
    DocumentChecks::Scan& scan = session.get<DocumentChecks>().start(document);
    const bool is_unfinished = draw_scan_state(session, scan, "Reading every value");
    if (scan.result() == nullptr) return;
    const CheckedDocument& checked = **scan.result();
    if (mapped_.lock() != *scan.result()) {
      std::vector<std::optional<double>> values;
      facts_.clear();
      for (const TensorHealth& health : checked.report.tensors) {
        const Severity worst = checked.worst[values.size()].value_or(Severity::note);
        facts_.push_back({health.statistics.nan > 0, worst == Severity::note ? 0 : severity_color(worst)});
        values.push_back(health.problem.empty() ? std::optional(all_map_statistics()[statistic_].of(health.statistics))
                                                : std::nullopt);
      }
      build(*document, values, *scan.result());
    }
    draw_grid(session, document, is_unfinished, [&](const ModelMap::Cell& cell) {
      std::string text =
          fmt("{} {}{}", all_map_statistics()[statistic_].name, short_real(cell.value), ratio_text(cell));
      for (const Finding& finding : checked.report.findings) {
        if (finding.tensor == cell.tensor || std::ranges::count(finding.tensors, cell.tensor) > 0)
          text += "\n" + finding.message;
      }
      return text;
    });
  }

  void draw_errors(Session& session, const std::shared_ptr<Document>& document) {
    Comparison::Scan& scan = session.get<Comparison>().update();
    const bool is_unfinished = draw_scan_state(session, scan, "Comparing");
    session.get<Comparison>().update();  // Takes in a result that has just come.
    const std::span<const PairReport* const> pairs = session.get<Comparison>().pairs_by_tensor(*document);
    if (scan.result() == nullptr || pairs.empty()) return;
    if (mapped_.lock() != *scan.result() || mapped_document_.lock() != document) {
      std::vector<std::optional<double>> values;
      facts_.clear();
      for (const PairReport* pair : pairs) {
        facts_.push_back({pair != nullptr && std::isinf(pair->error()),
                          pair != nullptr && pair->standing == Standing::different ? colors().error : 0});
        values.push_back(pair == nullptr ? std::nullopt : std::optional(facts_.back().has_nan ? 0 : pair->error()));
      }
      build(*document, values, *scan.result());
      mapped_document_ = document;
    }
    draw_grid(session, document, is_unfinished, [&](const ModelMap::Cell& cell) {
      const PairReport& pair = *pairs[cell.tensor];
      return fmt("Error {}{}\n{} {}", percent_text(pair.error()), ratio_text(cell), pair.message(), pair.warning);
    });
  }

  static std::string ratio_text(const ModelMap::Cell& cell) {
    return std::isfinite(cell.ratio) ? fmt(", {} times its role's median", short_real(cell.ratio, 3)) : "";
  }

  // Errors mean the same in every role.
  void choose(int statistic) {
    if ((statistic == kError) != (std::exchange(statistic_, statistic) == kError)) scale_ = statistic == kError ? 1 : 0;
    mapped_.reset();
  }

  bool is_relative() const { return scale_ == 0; }

  void draw_choices() {
    std::vector<Option> options;
    for (const MapStatistic& statistic : all_map_statistics())
      options.push_back({std::string(statistic.name), std::string(statistic.description)});
    if (is_compared_) options.push_back({"Error", "Against the model that it is compared with."});
    ImGui::SetNextItemWidth(dp(120));
    if (int chosen = statistic_; dropdown("Statistic", options, chosen, "What the colours show.")) choose(chosen);
    ImGui::SameLine();
    ImGui::SetNextItemWidth(dp(190));
    segmented("Scale",
              std::array{Option{"Within its role", "Against the same tensor in the other layers."},
                         Option{"Absolute", "On one logarithmic scale."}},
              scale_);
  }

  void build(const Document& document, std::span<const std::optional<double>> values,
             const std::shared_ptr<const void>& source) {
    mapped_ = source;
    map_.emplace(document.file().tensors, values);
    least_ = greatest_ = 0;
    for (const ModelMap::Role& role : map_->roles) {
      for (const ModelMap::Cell& cell : role.cells) {
        const double size = std::abs(cell.value);
        if (size > 0 && (least_ == 0 || size < least_)) least_ = size;
        greatest_ = std::max(greatest_, size);
      }
    }
  }

  ImU32 color_of(const ModelMap::Cell& cell, const Colormap& colormap) const {
    if (facts_[cell.tensor].has_nan) return to_imgui(kNanColor);
    if (statistic_ == kError && cell.value == 0) return colors().line;
    if (!is_relative() && least_ == greatest_) return color_along(colormap, cell.value == 0 ? 0 : 1);
    if (!is_relative())
      return color_along(colormap, std::log(std::abs(cell.value) / least_) / std::log(greatest_ / least_));
    if (std::isnan(cell.ratio)) return colors().control;
    return color_along(colormap, 0.5 + std::log(cell.ratio) / std::log(kWidestRatio) / 2);
  }

  const ModelMap::Cell& cell_at(TilePlace place) const {
    return *std::ranges::find(map_->roles[place.row].cells, place.column, &ModelMap::Cell::column);
  }

  void draw_grid(Session& session, const std::shared_ptr<Document>& document, bool is_unfinished,
                 const std::function<std::string(const ModelMap::Cell&)>& describe) const {
    const Colormap& colormap =
        choose_colormap({.dark_background = session.viewer().display().dark_background}, is_relative());
    const auto figure = [&](double value) { return statistic_ == kError ? percent_text(value) : short_real(value, 2); };
    if (!is_unfinished) {
      is_relative() ? draw_tile_legend(colormap, "¼ of its role's median", "4 times")
                    : draw_tile_legend(colormap, figure(least_), figure(greatest_));
    }
    const ModelMap& map = *map_;
    const TileGrid grid{
        map.roles.size(),
        map.layers.size() + 1,
        [&](size_t row) { return map.roles[row].name; },
        [&](size_t column) { return column < map.layers.size() ? std::to_string(map.layers[column]) : "–"; },
        [&](size_t row) {
          std::vector<Tile> tiles;
          for (const ModelMap::Cell& cell : map.roles[row].cells) {
            tiles.push_back({cell.column, color_of(cell, colormap), facts_[cell.tensor].mark,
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

  int statistic_ = 0;
  int scale_ = 0;
  bool is_compared_ = false;
  std::weak_ptr<const void> mapped_;  // The report that the map is of.
  std::weak_ptr<Document> mapped_document_;
  std::vector<TileFacts> facts_;
  std::optional<ModelMap> map_;
  double least_ = 0;
  double greatest_ = 0;
};

}  // namespace

std::unique_ptr<Panel> make_model_map_panel() { return std::make_unique<ModelMapPanel>(); }

}  // namespace tensorloupe::ui
