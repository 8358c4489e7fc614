#include <algorithm>
#include <array>
#include <numeric>

#include "core/compute/cpu/ggml.h"
#include "core/tensor/block_types.h"
#include "ui/features/inspect/inspect.h"
#include "ui/features/inspect/layer_map.h"
#include "ui/features/inspect/quant_sizes.h"
#include "ui/state/drawer_widgets.h"

namespace tensorloupe::ui {
namespace {

constexpr auto kQuantizedColumns = std::to_array<TableColumn>({{"Tensor", -1},
                                                               {"Error", 84, TableColumn::kNumber},
                                                               {"Largest", 84, TableColumn::kNumber, true},
                                                               {"Flushed", 104, TableColumn::kNumber},
                                                               {"of all", 76, TableColumn::kNumber, true},
                                                               {"Overflowed", 92, TableColumn::kNumber}});

const std::vector<Option>& scheme_options() {
  static const std::vector<Option> options = [] {
    std::vector<Option> all{{"f16"}, {"bf16"}, {"f8_e4m3"}, {"f8_e5m2"}};
    for (int bits = 8; bits >= 2; --bits) all.push_back({fmt("int{}", bits), "Evenly spaced levels in each group."});
    all.push_back({"nf4", "The 16 levels of bitsandbytes, which suit a bell curve."});
    for (const BlockType& type : kBlockTypes) {
      if (cpu::has_quantizer(type.dtype))
        all.push_back({std::string(type.name), fmt("By ggml's quantizer, in blocks of {}.", type.elements)});
    }
    return all;
  }();
  return options;
}

void draw_type(QuantScheme& scheme) {
  const std::vector<Option>& options = scheme_options();
  auto chosen = static_cast<int>(std::ranges::find(options, scheme.name(), &Option::label) - options.begin());
  ImGui::SetNextItemWidth(dp(100));
  if (!dropdown("Quantize as", options, chosen, "The type to try.")) return;
  const QuantScheme before = std::exchange(scheme, QuantScheme::named(options[chosen].label));
  if (scheme.integer_bits == 0) return;
  scheme.group = before.group.value_or(128);
  scheme.axis = before.axis;
  scheme.has_zero_point = before.has_zero_point;
}

void draw_groups(QuantScheme& scheme, int rank) {
  std::vector<std::optional<int64_t>> sizes{8, 16, 32, 64, 128, 256, 0};
  if (!scheme.has_levels()) sizes.insert(sizes.begin(), std::nullopt);
  std::vector<Option> options;
  options.reserve(sizes.size());
  for (const std::optional<int64_t>& size : sizes)
    options.push_back({!size ? "not scaled" : *size == 0 ? "one scale" : fmt("groups of {}", *size)});
  auto chosen = static_cast<int>(std::ranges::find(sizes, scheme.group) - sizes.begin());
  ImGui::SameLine();
  ImGui::SetNextItemWidth(dp(130));
  if (dropdown("Group", options, chosen, "How many values share a scale.")) scheme.group = sizes[chosen];
  if (!scheme.group) {
    scheme.axis = -1;
    return;
  }
  options = {{"along rows", "The last axis."}, {"along columns", "The first axis."}};
  for (int axis = 1; axis < std::max(rank - 1, scheme.axis + 1); ++axis)
    options.push_back({fmt("along axis {}", axis)});
  chosen = scheme.axis + 1;
  ImGui::SameLine();
  ImGui::SetNextItemWidth(dp(134));
  if (dropdown("Group axis", options, chosen, "The direction in which groups run.")) scheme.axis = chosen - 1;
  if (scheme.integer_bits == 0) return;
  ImGui::SameLine();
  toggle_button("Zero point", scheme.has_zero_point,
                "Levels from each group's minimum to its maximum, not about zero.");
}

class QuantizePanel final : public Panel {
 public:
  bool is_brief(const Session& /*session*/) const override { return !tries_all_; }

  void draw(Session& session) override {
    QuantScheme& scheme = session.get<QuantPreview>().scheme;
    const TensorHandle current = session.viewer().tensor();
    const Shape& shape = current.state().whole.layout.shape;
    draw_type(scheme);
    if (!scheme.has_blocks()) draw_groups(scheme, static_cast<int>(shape.size()));
    continue_line(dp(92), dp(12));
    toggle_button("All tensors", tries_all_, "Try it on the whole document.");
    if (tries_all_) {
      continue_line(dp(260), dp(8));
      ImGui::SetNextItemWidth(dp(260));
      segmented("Show",
                std::array{Option{"Worst first", "Every tensor's error."}, Option{"By layer", "The errors as a map."},
                           Option{"Size and error", "The usual types side by side, and their best mixes."}},
                shown_);
    }
    continue_line(dp(tries_all_ ? 420 : 130), dp(12));
    if (!tries_all_) scan_.reset();
    tries_all_ ? draw_model(session, current.document, scheme) : draw_cost(session, shape);
  }

 private:
  enum Shown : uint8_t { kWorstFirst, kByLayer, kSizes };
  using Candidates = std::shared_ptr<const QuantCandidates>;

  static void draw_cost(const Session& session, const Shape& shape) {
    if (!session.get<QuantPreview>().problem().empty())
      return draw_summary("quantizing", session.get<QuantPreview>().problem(), colors().warning);
    try {
      draw_summary("quantizing", short_real(session.get<QuantPreview>().scheme.bits_per_value(shape)) + " bits a value",
                   colors().faint);
    } catch (const Error& error) {
      draw_summary("quantizing", error.what(), colors().warning);
    }
  }

  // What has been tried already is not read again.
  void start_scan(Session& session, const std::shared_ptr<Document>& document, const QuantScheme& scheme) {
    std::vector<QuantScheme> wanted = shown_ == kSizes ? usual_candidates() : std::vector<QuantScheme>();
    if (std::ranges::count(wanted, scheme) == 0) wanted.push_back(scheme);
    const auto is_tried = [&](const QuantScheme& one) { return std::ranges::count(schemes_, one) > 0; };
    const bool has_changed =
        tried_.lock() != document || std::exchange(roster_, document->roster()) != document->roster();
    if (!scan_ || has_changed || !std::ranges::all_of(wanted, is_tried)) {
      scan_.emplace(session.queues.models);
      schemes_ = wanted;
      table_.chosen.reset();
    }
    tried_ = document;
    scan_->request_made_by(document->version(), [&] {
      return [&cache = session.cache, file = document->file(), schemes = schemes_] {
        return std::make_shared<const QuantCandidates>(file, schemes, cache);
      };
    });
  }

  void draw_model(Session& session, const std::shared_ptr<Document>& document, QuantScheme& scheme) {
    start_scan(session, document, scheme);
    const bool is_unfinished = draw_scan_state(session, *scan_, "Quantizing");
    if (scan_->result() == nullptr) return;
    const Candidates candidates = *scan_->result();
    const auto number = static_cast<size_t>(std::ranges::find(schemes_, scheme) - schemes_.begin());
    const std::vector<QuantReport>& reports = candidates->reports(number);
    const bool is_new = std::exchange(arranged_, candidates).lock() != candidates;
    if (std::exchange(arranged_scheme_, number) != number || is_new) {
      arrange(*document, *candidates, number);
      sizes_ = {};
    }
    if (shown_ == kSizes) {
      if (!is_unfinished) sizes_.draw(session, document, *candidates, scheme);
    } else if (shown_ == kByLayer && map_) {
      map_->draw(session, document, {false, true, !is_unfinished}, [](const ModelMap::Cell& cell) {
        return fmt("Error {}{}", percent_text(cell.value), LayerMap::ratio_text(cell));
      });
    } else {
      if (!is_unfinished) draw_summary("quantizing", candidates->sentence(number), colors().text);
      draw_reports(session, document, reports);
    }
  }

  void arrange(const Document& document, const QuantCandidates& candidates, size_t scheme) {
    const std::vector<QuantReport>& reports = candidates.reports(scheme);
    order_.resize(reports.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater(), [&](size_t index) {
      const QuantReport& report = reports[index];
      return std::tuple(report.skipped.empty(), report.sums.nonfinite > 0, report.sums.relative_error());
    });
    std::vector<std::optional<double>> errors(reports.size());
    std::vector<LayerMap::Facts> facts(reports.size());
    for (const size_t matrix : candidates.matrices()) {
      if (reports[matrix].skipped.empty()) errors[matrix] = reports[matrix].sums.relative_error();
      facts[matrix].has_nan = reports[matrix].sums.nonfinite > 0;
    }
    map_.reset();
    if (std::ranges::any_of(errors, &std::optional<double>::has_value))
      map_.emplace(document, errors, std::move(facts));
  }

  void draw_reports(Session& session, const std::shared_ptr<Document>& document,
                    const std::vector<QuantReport>& reports) {
    const auto cells = [&](size_t row) {
      const QuantReport& report = reports[order_[row]];
      const TensorHandle tensor{document, report.tensor};
      const std::string name = tensor ? tensor.name() : "";
      if (!report.skipped.empty()) return std::vector<TableCell>{{fmt("{}: {}", name, report.skipped), colors().faint}};
      std::vector<TableCell> line{{name, colors().text}};
      for (const std::string& figure : report.figures()) line.push_back({figure, colors().text, Font::small_number});
      line.back().color = report.sums.nonfinite > 0 ? colors().error : colors().faint;
      return line;
    };
    const std::optional<size_t> picked =
        table_.draw("quantized", kQuantizedColumns, reports.size(), cells, session.requests.list_step);
    if (const TensorHandle tensor{document, picked ? order_[*picked] : SIZE_MAX}) session.workspace.select(tensor);
  }

  bool tries_all_ = false;
  std::weak_ptr<Document> tried_;
  uint64_t roster_ = 0;
  int shown_ = kWorstFirst;
  std::vector<QuantScheme> schemes_;
  std::optional<Latest<uint64_t, Candidates>> scan_;

  std::weak_ptr<const QuantCandidates> arranged_;
  size_t arranged_scheme_ = 0;
  std::vector<size_t> order_;
  std::optional<LayerMap> map_;
  QuantSizes sizes_;
  Table table_;
};

}  // namespace

std::unique_ptr<Panel> make_quantize_panel() { return std::make_unique<QuantizePanel>(); }

}  // namespace tensorloupe::ui
