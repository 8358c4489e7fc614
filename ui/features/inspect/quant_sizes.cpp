#include "ui/features/inspect/quant_sizes.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/compare/explain.h"
#include "ui/kit/plot.h"
#include "ui/state/drawer_widgets.h"

namespace tensorloupe::ui {
namespace {

std::string short_role(std::string_view role) {
  if (const size_t layer = role.find("*."); layer != std::string_view::npos) role.remove_prefix(layer + 2);
  if (role.ends_with(".weight")) role.remove_suffix(std::string_view(".weight").size());
  return std::string(role);
}

}  // namespace

void QuantSizes::draw(Session& session, const std::shared_ptr<Document>& document, const QuantCandidates& candidates,
                      QuantScheme& scheme) {
  const std::vector<QuantScheme>& schemes = candidates.schemes();
  const size_t current = std::min<size_t>(std::ranges::find(schemes, scheme) - schemes.begin(), schemes.size() - 1);
  draw_summary("quantizing", mix_ ? candidates.sentence(*mix_) : candidates.sentence(current), colors().text);
  if (candidates.matrices().empty()) return;
  draw_plot(candidates, scheme, current);
  ImGui::SameLine();
  if (ImGui::BeginChild("roles")) draw_roles(session, document, candidates, current);
  ImGui::EndChild();
}

void QuantSizes::draw_plot(const QuantCandidates& candidates, QuantScheme& scheme, size_t current) {
  constexpr size_t kMixes = 0;
  constexpr size_t kTypes = 1;
  const double unit = std::exp2(10 * std::floor(std::log2(std::max(candidates.frontier().front().bytes, 1.0)) / 10));
  Plot plot{.series = {{colors().accent}, {colors().faint, PlotSeries::kDots}},
            .x_text = [unit](double size) { return short_bytes(std::llround(std::max(size, 0.0) * unit)); },
            .y_text = percent_text,
            .describe =
                [&](PlotPoint point) {
                  return point.series == kTypes
                             ? candidates.sentence(point.index)
                             : "A mix of " + candidates.outcome_text(candidates.frontier()[point.index]);
                },
            .is_logarithmic = true,
            .chosen = place_ ? PlotPoint{kMixes, *place_} : PlotPoint{kTypes, current}};
  for (const auto& [bytes, error] : candidates.frontier()) plot.series[kMixes].add(bytes / unit, error);
  for (size_t number = 0; number < candidates.schemes().size(); ++number) {
    const auto [bytes, error] = candidates.outcome(number);
    // A type that leaves most matrices alone would only stretch the axis.
    const bool is_shown = 2 * candidates.unsuited(number) < std::ssize(candidates.matrices());
    plot.series[kTypes].add(is_shown ? bytes / unit : plot.series[kMixes].xs.front(), is_shown ? error : 0);
    plot.series[kTypes].labels.push_back(candidates.schemes()[number].name());
  }
  const ImVec2 room = ImGui::GetContentRegionAvail();
  const std::optional<PlotPoint> clicked = plot.draw("size and error", {0.38F * room.x, room.y});
  if (!clicked) return;
  place_ = clicked->series == kMixes ? std::optional(clicked->index) : std::nullopt;
  mix_ = place_ ? std::optional(candidates.mix_at(*place_)) : std::nullopt;
  if (!place_) scheme = candidates.schemes()[clicked->index];
}

void QuantSizes::draw_roles(Session& session, const std::shared_ptr<Document>& document,
                            const QuantCandidates& candidates, size_t current) {
  const std::vector<QuantScheme>& schemes = candidates.schemes();
  // As many as fit, and always the current one.
  std::vector<size_t> shown;
  for (size_t number = 0; number < schemes.size() && !mix_; ++number) shown.push_back(number);
  const auto most = static_cast<size_t>(std::max((ImGui::GetContentRegionAvail().x - dp(140)) / dp(58), 1.0F));
  std::ranges::stable_sort(shown, {}, [&](size_t one) { return std::pair(one != current, candidates.unsuited(one)); });
  shown.resize(std::min(shown.size(), most));
  std::ranges::sort(shown);
  std::vector<std::string> names(schemes.size());
  std::ranges::transform(schemes, names.begin(), &QuantScheme::name);
  std::vector<TableColumn> columns{{"Role", -1}};
  for (const size_t number : shown) columns.push_back({names[number].c_str(), 58, TableColumn::kNumber});
  if (mix_) columns.push_back({"In the mix", -1, TableColumn::kSentence});
  const auto cells = [&](size_t row) {
    const QuantCandidates::Group& role = candidates.roles()[row];
    std::vector<TableCell> line{{short_role(role.name), colors().text}};
    for (const size_t number : shown) {
      const std::optional<double> error = candidates.error_in(number, role.matrices);
      line.push_back(
          {error ? percent_text(*error) : "–", number == current ? colors().text : colors().faint, Font::small_number});
    }
    if (mix_) line.push_back({mix_->text(role.matrices, schemes), colors().text});
    return line;
  };
  const std::optional<size_t> row =
      table_.draw("role", columns, candidates.roles().size(), cells, session.requests.list_step);
  if (!row) return;
  const size_t worst = std::ranges::max(candidates.roles()[*row].matrices, {}, [&](size_t matrix) {
    return candidates.error_in(current, {&matrix, 1}).value_or(-1);
  });
  if (const TensorHandle tensor{document, worst}) session.workspace.select(tensor);
}

}  // namespace tensorloupe::ui
