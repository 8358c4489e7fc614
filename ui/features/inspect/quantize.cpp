#include <algorithm>
#include <array>

#include "core/compute/cpu/ggml.h"
#include "core/tensor/block_types.h"
#include "ui/features/inspect/inspect.h"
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
  if (scheme.integer_bits == 0) sizes.insert(sizes.begin(), std::nullopt);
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
    const QuantScheme before = scheme;
    draw_type(scheme);
    if (scheme.integer_bits > 0 || !is_block_type(scheme.dtype)) draw_groups(scheme, static_cast<int>(shape.size()));
    continue_line(dp(92), dp(12));
    toggle_button("All tensors", tries_all_, "Try it on the whole document, and list the worst first.");
    continue_line(dp(130), dp(12));
    if (!tries_all_ || scheme != before || tried_.lock() != current.document ||
        std::exchange(roster_, current.document->roster()) != current.document->roster())
      scan_.reset();
    if (!tries_all_ || !draw_scan(session, current.document)) draw_cost(session, shape);
    if (scan_ && scan_->result() != nullptr) draw_reports(session, current.document, *scan_->result());
  }

 private:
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

  bool draw_scan(Session& session, const std::shared_ptr<Document>& document) {
    if (!scan_) {
      scan_.emplace(session.queues.models);
      table_.chosen.reset();
    }
    tried_ = document;
    scan_->request_made_by(document->version(), [&] {
      return [&cache = session.cache, tensors = document->file().tensors, scheme = session.get<QuantPreview>().scheme] {
        std::vector<QuantReport> reports = try_quantizing(tensors, scheme, cache);
        std::ranges::stable_sort(reports, std::greater(), [](const QuantReport& report) {
          return std::tuple(report.skipped.empty(), report.sums.nonfinite > 0, report.sums.relative_error());
        });
        return reports;
      };
    });
    return draw_scan_state(session, *scan_, "Quantizing");
  }

  void draw_reports(Session& session, const std::shared_ptr<Document>& document,
                    const std::vector<QuantReport>& reports) {
    const auto cells = [&](size_t row) {
      const QuantReport& report = reports[row];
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
    if (const TensorHandle tensor{document, picked ? reports[*picked].tensor : SIZE_MAX})
      session.workspace.select(tensor);
  }

  bool tries_all_ = false;
  std::weak_ptr<Document> tried_;
  std::optional<Latest<uint64_t, std::vector<QuantReport>>> scan_;
  uint64_t roster_ = 0;
  Table table_;
};

}  // namespace

std::unique_ptr<Panel> make_quantize_panel() { return std::make_unique<QuantizePanel>(); }

}  // namespace tensorloupe::ui
