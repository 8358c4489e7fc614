#include <algorithm>
#include <array>
#include <cmath>

#include "core/analysis/spectra.h"
#include "ui/features/inspect/inspect.h"
#include "ui/features/inspect/layer_map.h"
#include "ui/state/commands.h"
#include "ui/state/drawer_widgets.h"
#include "ui/state/fetch_consent.h"

namespace tensorloupe::ui {
namespace {

class ModelMapPanel final : public Panel {
 public:
  void draw(Session& session) override {
    const std::shared_ptr<Document> document = session.workspace.current().document;
    Comparison& comparison = session.get<Comparison>();
    const bool is_compared = comparison.pinned_label() == nullptr &&
                             (document == comparison.document(0) || document == comparison.document(1));
    if (is_compared != std::exchange(is_compared_, is_compared))
      choose(is_compared ? kError : statistic_ == kError ? 0 : statistic_);
    draw_choices();
    continue_line(dp(260), dp(14));
    comparison.is_mapped = statistic_ == kError;
    if (comparison.is_mapped) return draw_errors(session, document);
    statistic_ >= kFirstSpectral ? draw_spectra(session, document) : draw_statistic(session, document);
  }

 private:
  static inline const int kFirstSpectral = static_cast<int>(all_map_statistics().size());
  static inline const int kError = kFirstSpectral + static_cast<int>(all_spectrum_figures().size());
  using Spectra = std::shared_ptr<const std::vector<TensorSpectrum>>;

  void draw_spectra(Session& session, const std::shared_ptr<Document>& document) {
    if (!spectra_) spectra_.emplace(session.queues.models);
    if (std::exchange(spectra_of_, {document->lineage(), document->roster()}) !=
        std::pair(document->lineage(), document->roster()))
      spectra_->reset();
    spectra_->request_made_by({document.get(), document->version()}, [&] {
      return [&cache = session.cache, tensors = document->file().tensors,
              earlier = spectra_->result() != nullptr ? *spectra_->result() : Spectra()] {
        return std::make_shared<Spectra::element_type>(spectra_of(
            tensors, is_weight_matrix, cache, earlier ? std::span(*earlier) : std::span<const TensorSpectrum>()));
      };
    });
    const bool is_unfinished = draw_scan_state(session, *spectra_, "Finding every matrix's singular values");
    if (spectra_->result() == nullptr) return;
    const std::vector<TensorSpectrum>& spectra = **spectra_->result();
    const SpectrumFigure& figure = all_spectrum_figures()[statistic_ - kFirstSpectral];
    if (mapped_.lock() != *spectra_->result()) {
      std::vector<std::optional<double>> values;
      std::vector<LayerMap::Facts> facts;
      for (const TensorSpectrum& each : spectra) {
        values.push_back(each.spectrum          ? figure.of(*each.spectrum)
                         : each.problem.empty() ? std::nullopt
                                                : std::optional(0.0));
        facts.push_back({!each.problem.empty()});
      }
      map_.emplace(*document, values, std::move(facts));
      mapped_ = *spectra_->result();
    }
    map_->draw(session, document, {scale_ == 0, false, !is_unfinished}, [&](const ModelMap::Cell& cell) {
      const TensorSpectrum& each = spectra[cell.tensor];
      if (!each.spectrum) return fmt("It has no spectrum: {}.", each.problem);
      return fmt("{} {}{}\n{}", figure.name, short_real(cell.value), LayerMap::ratio_text(cell),
                 each.spectrum->sentence());
    });
  }

  void draw_statistic(Session& session, const std::shared_ptr<Document>& document) {
    DocumentChecks::Scan& scan = session.get<DocumentChecks>().start(document);
    const bool is_unfinished = draw_scan_state(session, scan, "Reading every value");
    if (scan.result() == nullptr) return;
    const CheckedDocument& checked = **scan.result();
    if (mapped_.lock() != *scan.result()) {
      std::vector<std::optional<double>> values;
      std::vector<LayerMap::Facts> facts;
      for (const TensorHealth& health : checked.report.tensors) {
        const Severity worst = checked.worst[values.size()].value_or(Severity::note);
        facts.push_back({health.statistics.nan > 0, worst == Severity::note ? 0 : severity_color(worst)});
        values.push_back(health.problem.empty() ? std::optional(all_map_statistics()[statistic_].of(health.statistics))
                                                : std::nullopt);
      }
      map_.emplace(*document, values, std::move(facts));
      mapped_ = *scan.result();
    }
    map_->draw(session, document, {scale_ == 0, false, !is_unfinished}, [&](const ModelMap::Cell& cell) {
      std::string text =
          fmt("{} {}{}", all_map_statistics()[statistic_].name, short_real(cell.value), LayerMap::ratio_text(cell));
      for (const Finding& finding : checked.report.findings) {
        if (finding.tensor == cell.tensor || std::ranges::count(finding.tensors, cell.tensor) > 0)
          text += "\n" + finding.message;
      }
      return text;
    });
  }

  void draw_errors(Session& session, const std::shared_ptr<Document>& document) {
    if (session.get<FetchConsent>().draw_offer(
            std::array{session.get<Comparison>().document(0), session.get<Comparison>().document(1)}))
      return;
    Comparison::Scan& scan = session.get<Comparison>().update();
    const bool is_unfinished = draw_scan_state(session, scan, "Comparing");
    session.get<Comparison>().update();  // Takes in a result that has just come.
    const std::span<const PairReport* const> pairs = session.get<Comparison>().pairs_by_tensor(*document);
    if (scan.result() == nullptr || pairs.empty()) return;
    if (mapped_.lock() != *scan.result() || mapped_document_.lock() != document) {
      std::vector<std::optional<double>> values;
      std::vector<LayerMap::Facts> facts;
      for (const PairReport* pair : pairs) {
        facts.push_back({pair != nullptr && std::isinf(pair->error()),
                         pair != nullptr && pair->standing == Standing::different ? colors().error : 0});
        values.push_back(pair == nullptr ? std::nullopt : std::optional(facts.back().has_nan ? 0 : pair->error()));
      }
      map_.emplace(*document, values, std::move(facts));
      mapped_ = *scan.result();
      mapped_document_ = document;
    }
    map_->draw(session, document, {scale_ == 0, true, !is_unfinished}, [&](const ModelMap::Cell& cell) {
      const PairReport& pair = *pairs[cell.tensor];
      return fmt("Error {}{}\n{} {}", percent_text(pair.error()), LayerMap::ratio_text(cell), pair.message(),
                 pair.warning);
    });
  }

  // Errors mean the same in every role.
  void choose(int statistic) {
    if ((statistic == kError) != (std::exchange(statistic_, statistic) == kError)) scale_ = statistic == kError ? 1 : 0;
    mapped_.reset();
  }

  void draw_choices() {
    std::vector<Option> options;
    for (const MapStatistic& statistic : all_map_statistics())
      options.push_back({std::string(statistic.name), std::string(statistic.description)});
    for (const SpectrumFigure& figure : all_spectrum_figures())
      options.push_back({std::string(figure.name), std::string(figure.description)});
    if (is_compared_) options.push_back({"Error", "Against the model that it is compared with."});
    ImGui::SetNextItemWidth(dp(132));
    if (int chosen = statistic_; dropdown("Statistic", options, chosen, "What the colours show.")) choose(chosen);
    ImGui::SameLine();
    ImGui::SetNextItemWidth(dp(190));
    segmented("Scale",
              std::array{Option{"Within its role", "Against the same tensor in the other layers."},
                         Option{"Absolute", "On one logarithmic scale."}},
              scale_);
  }

  int statistic_ = 0;
  int scale_ = 0;
  bool is_compared_ = false;
  std::weak_ptr<const void> mapped_;  // The report that the map is of.
  std::weak_ptr<Document> mapped_document_;
  std::optional<LayerMap> map_;
  std::optional<Latest<std::pair<const Document*, uint64_t>, Spectra>> spectra_;
  std::pair<uint64_t, uint64_t> spectra_of_;  // A lineage and a roster.
};

}  // namespace

std::unique_ptr<Panel> make_model_map_panel() { return std::make_unique<ModelMapPanel>(); }

}  // namespace tensorloupe::ui
