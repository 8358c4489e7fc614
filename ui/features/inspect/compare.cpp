#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/remote_files.h"
#include "core/formats/adapter.h"
#include "ui/features/inspect/inspect.h"
#include "ui/kit/folds.h"
#include "ui/kit/plot.h"
#include "ui/state/actions.h"
#include "ui/state/drawer_widgets.h"
#include "ui/state/fetch_consent.h"

namespace tensorloupe::ui {
namespace {

constexpr auto kPairColumns = std::to_array<TableColumn>({{"Verdict", 124},
                                                          {"Tensor", -4},
                                                          {"Error", 64, TableColumn::kNumber},
                                                          {"Largest", 76, TableColumn::kNumber, true},
                                                          {"", -6, TableColumn::kSentence}});

ImU32 color_of(Standing standing) {
  return standing == Standing::different  ? colors().error
         : standing == Standing::faithful ? colors().accent
                                          : colors().faint;
}

TableCell number_cell(const std::string& text) { return {text, colors().text, Font::small_number}; }

std::vector<TableCell> group_cells(const PairGroup& group, const std::string& verdict) {
  const bool has_error = group.standing == Standing::faithful && group.error > 0 && !group.cause.starts_with("B has");
  return {{verdict, color_of(group.standing), Font::number},
          {group.text() + (has_error ? fmt("  ·  errors of up to {}", percent_text(group.error)) : ""),
           group.standing <= Standing::faithful ? colors().text : colors().faint}};
}

std::vector<TableCell> pair_cells(const Comparison& comparison, const PairReport& report, const std::string& verdict) {
  const auto name_of = [&](int side) {
    const std::optional<PairSide>& place = report.pair.side(side);
    const TensorHandle tensor{comparison.document(side), place ? place->index : SIZE_MAX};
    return tensor ? tensor.name() + place->view_text() : "";
  };
  // The picture's title gives the other name, where a rule accounts for it.
  std::string names = name_of(report.pair.a && !report.pair.a->view ? 0 : 1);
  if (report.pair.by == PairedBy::content) names += " → " + name_of(1);
  const auto [relative, largest, cosine] = report.figures();
  const std::string message = report.warning.empty() ? report.message() : report.warning;
  return {{verdict, color_of(report.standing), Font::number},
          {names, colors().text},
          number_cell(relative),
          number_cell(largest),
          {message, report.standing == Standing::different ? colors().text : colors().faint, Font::small}};
}

class ComparePanel final : public Panel {
 public:
  bool is_brief(const Session& session) const override {
    return session.get<Comparison>().pinned_label() != nullptr || session.workspace.documents().size() < 2;
  }

  void draw(Session& session) override {
    Comparison& comparison = session.get<Comparison>();
    if (const std::string* pinned = comparison.pinned_label()) return draw_pinned(session, *pinned);
    const std::vector<std::shared_ptr<Document>>& open = session.workspace.documents();
    if (open.size() < 2) return draw_invitation(session);
    if (!comparison.document(0)) choose_documents(session);
    draw_documents(session);
    if (session.get<FetchConsent>().draw_offer(std::array{comparison.document(0), comparison.document(1)})) return;
    if (!comparison.is_traced()) draw_adapter(session);
    bool is_traced = comparison.is_traced();
    ImGui::SameLine(0, dp(10));
    toggle_button("Trace", is_traced,
                  "Take the tensors as the steps of one computation, and find the first that is wrong.");
    if (is_traced != comparison.is_traced()) comparison.set_traced(is_traced);
    ImGui::SameLine(0, dp(12));
    Comparison::Scan& scan = comparison.update();
    const bool is_unfinished = draw_scan_state(session, scan, "Comparing");
    comparison.update();  // Takes in a result that has just come.
    if (scan.result() == nullptr) {
      if (!std::exchange(is_starting_, true)) started_at_ = session.workspace.current();
      return;
    }
    const std::shared_ptr<const DiffReport> report = *scan.result();
    if (!is_unfinished) {
      draw_summary("comparison", report->trace ? "" : report->verdict_counts(), colors().faint, dp(100));
      ImGui::SameLine(ImGui::GetCursorPosX() + ImGui::GetContentRegionAvail().x - dp(84));
      action_button(session, "Export report…", "Report…", dp(84));
    }
    wrapped_text(report->sentence, report->conclusion == Conclusion::different ? colors().error : colors().text,
                 Font::strong);
    log_text("conclusion", report->sentence);
    if (shown_.lock() != report) take(session, report);
    report->trace ? draw_steps(session, *report, *report->trace) : draw_groups(session, *report);
  }

 private:
  // The first two that are no adapters, or the current one and the first other.
  static void choose_documents(Session& session) {
    std::vector<std::shared_ptr<Document>> open = session.workspace.documents();
    const auto adapters =
        std::ranges::stable_partition(open, [](const auto& each) { return !holds_adapter(each->file()); });
    const bool has_adapter = !adapters.empty() && open.size() - adapters.size() >= 2;
    const std::shared_ptr<Document>& current = session.workspace.current().document;
    const bool is_taken = current == open.front() || (has_adapter && holds_adapter(current->file()));
    session.get<Comparison>().set_documents(open.front(), is_taken ? open[1] : current);
    if (has_adapter) session.get<Comparison>().set_adapter(adapters.front());
  }

  void draw_adapter(Session& session) {
    Comparison& comparison = session.get<Comparison>();
    std::vector<std::shared_ptr<Document>> adapters{nullptr};
    std::vector<Option> options{{"No adapter", "Compare the two as they are."}};
    for (const std::shared_ptr<Document>& document : session.workspace.documents()) {
      if (document == comparison.document(0) || document == comparison.document(1)) continue;
      const auto [known, is_new] = holds_adapter_.try_emplace({document->lineage(), document->roster()});
      if (is_new) known->second = holds_adapter(document->file());
      if (!known->second) continue;
      adapters.push_back(document);
      options.push_back({"Merged: " + document->title(), printable(address_or_path(document->path()))});
    }
    if (adapters.size() == 1) return;
    auto chosen =
        static_cast<int>((std::ranges::find(adapters, comparison.adapter()) - adapters.begin()) % std::ssize(adapters));
    ImGui::SameLine(0, dp(10));
    ImGui::SetNextItemWidth(dp(150));
    if (dropdown("Adapter", options, chosen, "The adapter that B should have merged into A."))
      comparison.set_adapter(adapters[chosen]);
  }

  static void draw_invitation(Session& session) {
    action_button(session, "Compare with a file…", nullptr, 0, true);
    ImGui::SameLine();
    action_button(session, "Pin as A");
    wrapped_text(
        "Compare two files of any formats, tensor by tensor. Or pin any view, such as a third of a fused matrix, "
        "and compare it with the next one that you show.",
        colors().faint);
  }

  static void draw_pinned(Session& session, const std::string& label) {
    draw_summary("pinned", "A is " + label, colors().text, dp(190));
    ImGui::SameLine(0, dp(12));
    action_button(session, "Pin as A", "Pin this instead");
    ImGui::SameLine();
    if (button("Unpin", "Compare whole documents again.")) session.get<Comparison>().unpin();
    wrapped_text("B is whatever is showing: choose a tensor, and slice or reshape it to A's shape.", colors().faint);
  }

  static void draw_documents(Session& session) {
    const std::vector<std::shared_ptr<Document>>& open = session.workspace.documents();
    std::vector<Option> options;
    options.reserve(open.size());
    for (const std::shared_ptr<Document>& document : open)
      options.push_back({document->title(), printable(address_or_path(document->path()))});
    std::array<int, 2> chosen{};
    for (const int side : {0, 1}) {
      const auto found = std::ranges::find(open, session.get<Comparison>().document(side));
      chosen.at(side) = found == open.end() ? side : static_cast<int>(found - open.begin());
    }
    const std::array before = chosen;
    const float width = std::min(dp(200), ImGui::GetContentRegionAvail().x / (open.size() > 2 ? 5 : 4));
    for (const int side : {0, 1}) {
      if (side == 1) ImGui::SameLine(0, dp(10));
      ImGui::AlignTextToFramePadding();
      label_text(side == 0 ? "A" : "B", colors().faint, Font::strong);
      ImGui::SameLine();
      ImGui::SetNextItemWidth(width);
      dropdown(side == 0 ? "Document A" : "Document B", options, chosen.at(side),
               side == 0 ? "The reference. Choosing B's document swaps the two." : "What is compared with it.");
      if (chosen[0] == chosen[1]) chosen.at(1 - side) = before.at(side);
    }
    if (chosen != before) session.get<Comparison>().set_documents(open[chosen[0]], open[chosen[1]]);
  }

  // A new comparison goes to its odd one out, unless the user has gone elsewhere since it began.
  void take(Session& session, const std::shared_ptr<const DiffReport>& report) {
    shown_ = report;
    table_.chosen.reset();
    const bool is_new = session.get<Comparison>().take_start();
    const bool has_stayed = !std::exchange(is_starting_, false) || started_at_ == session.workspace.current();
    started_at_ = {};
    if (is_new) folds_ = {};
    std::vector<size_t> sizes(report->groups.size());
    std::ranges::transform(report->groups, sizes.begin(), &PairGroup::count);
    folds_.set_sizes(std::move(sizes));
    if (is_new && has_stayed && report->conclusion == Conclusion::different && report->groups.front().count > 0) {
      table_.chosen = 0;
      show(session, report->pairs[report->groups.front().first]);
    }
  }

  static void show(Session& session, const PairReport& report) {
    if (const TensorHandle tensor = session.get<Comparison>().tensor_for(report)) session.workspace.select(tensor);
  }

  // Error against depth. J goes from step to step.
  static void draw_steps(Session& session, const DiffReport& report, const TraceSummary& trace) {
    const auto tensor_at = [&](size_t step) { return session.get<Comparison>().tensor_for(report.pairs[step]); };
    const auto name_at = [&](size_t step) { return tensor_at(step) ? printable(tensor_at(step).name()) : ""; };
    Plot plot{.series = {{colors().accent}, {faded(colors().faint, 0.6F)}, {colors().error, PlotSeries::kDots}},
              .x_text = [](double x) { return x >= 1 && x == std::rint(x) ? with_commas(std::llround(x)) : ""; },
              .y_text = percent_text,
              .is_logarithmic = true};
    size_t current = trace.origin.value_or(0);
    for (size_t step = 0; step < trace.steps; ++step) {
      const PairReport::Tokens errors = report.pairs[step].tokens.value_or(PairReport::Tokens{1, 1});
      const auto x = static_cast<double>(step + 1);
      plot.series[0].add(x, errors.median);
      plot.series[1].add(x, errors.largest);
      plot.series[2].add(x, step != trace.origin ? 0 : errors.median > 0 ? errors.median : errors.largest);
      plot.series[2].labels.push_back(step == trace.origin ? trace.origin_name : "");
      if (tensor_at(step) == session.workspace.current()) plot.chosen = {0, current = step};
    }
    for (const int line : {0, 1}) {
      plot.series[line].labels.resize(trace.steps);
      plot.series[line].labels.back() = line == 0 ? "usual token" : "worst token";
    }
    plot.describe = [&](PlotPoint point) {
      return fmt("{}\n{}", name_at(point.index), report.pairs[point.index].token_text());
    };
    if (const std::optional<PlotPoint> clicked = plot.draw("error against depth", ImGui::GetContentRegionAvail())) {
      show(session, report.pairs[clicked->index]);
    } else if (const size_t next = current + session.requests.list_step; next != current && next < trace.steps) {
      show(session, report.pairs[next]);
    }
  }

  void draw_groups(Session& session, const DiffReport& report) {
    const auto cells = [&](size_t place) {
      const Folds::Row& row = folds_.rows()[place];
      const PairGroup& group = report.groups[row.group];
      if (!row.member)
        return group_cells(
            group,
            folds_.marked(row, group.standing == Standing::left_out ? "left out" : standing_name(group.standing)));
      const PairReport& pair = report.pairs[group.first + *row.member];
      return pair_cells(session.get<Comparison>(), pair, folds_.marked(row, pair.label()));
    };
    const std::optional<size_t> picked =
        table_.draw("pair", kPairColumns, folds_.rows().size(), cells, session.requests.list_step);
    if (!picked) return;
    const Folds::Row row = folds_.rows()[*picked];
    const PairGroup& group = report.groups[row.group];
    if (!row.member && session.requests.list_step == 0) folds_.set_open(row.group, !folds_.is_open(row.group));
    if (group.count > 0) show(session, report.pairs[group.first + row.member.value_or(0)]);
  }

  Table table_;
  Folds folds_;
  std::weak_ptr<const DiffReport> shown_;
  std::map<std::pair<uint64_t, uint64_t>, bool> holds_adapter_;
  bool is_starting_ = false;
  TensorHandle started_at_;
};

}  // namespace

std::unique_ptr<Panel> make_compare_panel() { return std::make_unique<ComparePanel>(); }

}  // namespace tensorloupe::ui
