#include <algorithm>
#include <array>

#include "core/analysis/repair_plan.h"
#include "core/formats/format_table.h"
#include "ui/features/inspect/inspect.h"
#include "ui/kit/folds.h"
#include "ui/state/actions.h"
#include "ui/state/commands.h"
#include "ui/state/drawer_widgets.h"

namespace tensorloupe::ui {
namespace {

constexpr auto kFindingColumns = std::to_array<TableColumn>({{"", 152}, {"", -2}, {"", -3, TableColumn::kSentence}});

size_t places_in(const Finding& finding) { return finding.cells.empty() ? finding.lines.size() : finding.cells.size(); }

TableCell cell_for_subject(const Finding& finding, std::span<const NamedTensor> tensors) {
  if (finding.tensor) return {*finding.tensor < tensors.size() ? tensors[*finding.tensor].name : "", colors().text};
  return {finding.tensors.empty() ? "The model" : counted(std::ssize(finding.tensors), "tensor"), colors().faint};
}

class FindingsPanel final : public Panel {
 public:
  FindingsPanel() { table_.spells_out_chosen = true; }

  void draw(Session& session) override {
    const std::shared_ptr<Document> document = session.workspace.current().document;
    DocumentChecks::Scan& scan = session.get<DocumentChecks>().start(document);
    const bool is_unfinished = draw_scan_state(session, scan, "Checking every value");
    if (scan.result() == nullptr) return;
    const CheckReport& report = (*scan.result())->report;
    if (shown_.lock() != *scan.result()) take(*document, report);
    shown_ = *scan.result();
    // A running program's values move on at once, but its tensors keep their shapes.
    const bool has_places = scan.is_current() || format_of(document->file()).is(Format::kKeepsChanging);
    if (!is_unfinished) {
      const bool has_controls = table_.chosen && has_places;
      const bool has_errors = report.count(Severity::error) > 0;
      const bool has_unread = std::ranges::any_of(report.tensors, &TensorHealth::is_unreadable);
      wrapped_text(report.sentence,
                   has_errors   ? colors().error
                   : has_unread ? colors().warning
                                : colors().text,
                   Font::strong);
      log_text("answer", report.sentence);
      std::string summary = report.summary();
      summary.front() = static_cast<char>(std::toupper(summary.front()));
      draw_summary("check", summary, colors().faint, has_controls ? dp(350) : dp(100));
      ImGui::SameLine(ImGui::GetCursorPosX() + ImGui::GetContentRegionAvail().x - dp(has_controls ? 342 : 84));
      action_button(session, "Export report…", "Report…", dp(84));
      if (has_controls) draw_controls(session, document, finding_at(report, *table_.chosen));
    }

    const auto cells = [&](size_t place) -> std::vector<TableCell> {
      const Folds::Row& row = folds_.rows()[place];
      const FindingGroup& group = report.groups[row.group];
      const Finding& finding = finding_at(report, place);
      return {
          {folds_.marked(row, fault_name(finding.kind)), severity_color(finding.severity), Font::number},
          row.member ? cell_for_subject(finding, document->file().tensors) : TableCell{group.subject, colors().text},
          {row.member ? finding.message : group.message,
           finding.severity == Severity::note ? colors().faint : colors().text}};
    };
    const std::optional<size_t> before = table_.chosen;
    const auto picked =
        table_.draw("finding", kFindingColumns, folds_.rows().size(), cells, session.requests.list_step);
    if (!picked) return;
    const Finding& finding = finding_at(report, *picked);
    const Folds::Row row = folds_.rows()[*picked];
    choice_ = identity_of(*document, finding);
    if (!row.member && session.requests.list_step == 0) folds_.set_open(row.group, !folds_.is_open(row.group));
    if (has_places) show(session, document, finding, picked == before && row.member ? place_ + 1 : 0);
  }

 private:
  using Identity = std::tuple<uint64_t, std::optional<size_t>, Fault, std::optional<int64_t>>;

  static Identity identity_of(const Document& document, const Finding& finding) {
    return {document.lineage(), finding.first_tensor(), finding.kind, finding.slice};
  }

  // A heading stands for its first.
  const Finding& finding_at(const CheckReport& report, size_t place) const {
    const Folds::Row& row = folds_.rows()[place];
    return report.findings[report.groups[row.group].findings[row.member.value_or(0)]];
  }

  // The choice outlives a new check, for as long as its fault does.
  void take(const Document& document, const CheckReport& report) {
    std::vector<size_t> sizes;
    std::optional<Folds::Row> chosen;
    for (const FindingGroup& group : report.groups) {
      for (size_t member = 0; member < group.findings.size(); ++member) {
        const Finding& finding = report.findings[group.findings[member]];
        if (chosen || identity_of(document, finding) != choice_) continue;
        chosen = {sizes.size(), member};
        if (place_ >= places_in(finding)) place_ = 0;
      }
      sizes.push_back(group.findings.size());
    }
    folds_.set_sizes(std::move(sizes));
    if (chosen && chosen->member > 0) folds_.set_open(chosen->group, true);
    if (chosen && !folds_.place_of(*chosen)) chosen->member.reset();
    table_.chosen = chosen ? folds_.place_of(*chosen) : std::nullopt;
    if (!chosen) choice_.reset();
  }

  void show(Session& session, const std::shared_ptr<Document>& document, const Finding& finding, size_t place) {
    place_ = place % std::max<size_t>(places_in(finding), 1);
    session.jobs.attempt([&] { show_finding(session, document, finding, place_); });
    marked_ = session.viewer().selection();
  }

  void draw_controls(Session& session, const std::shared_ptr<Document>& document, const Finding& finding) {
    const size_t places = places_in(finding);
    ImGui::SameLine();
    ImGui::BeginDisabled(places < 2 && !finding.same_as);
    if (finding.same_as) {
      if (button("Show the original", "The tensor that this is a copy of.", {}, Emphasis::plain, dp(160)))
        show_whole(session, {document, *finding.same_as});
    } else {
      const std::string label = places > 1 ? fmt("Next place ({}/{})###next", place_ + 1, places) : "Next place###next";
      if (button(label.c_str(), "Zoom to this finding's next cell, row or column.", {}, Emphasis::plain, dp(160)))
        show(session, document, finding, place_ + 1);
      log_item("Next place");
    }
    ImGui::EndDisabled();
    ImGui::SameLine();
    const std::optional<Repair> repair = suggested_repair(finding);
    const bool can_repair = repair && finding.tensor;
    const auto begin_repair = [&session, document, finding, repair] {
      show_scope_of(session, document, finding);
      session.viewer().selection().reset();
      session.requests.dialog = make_repair_dialog(session, repair.value_or(Repair()));
    };
    // Once the user has gone on to another tensor or selection, the key is meant for that.
    if (can_repair && session.workspace.current().index() == finding.tensor && session.viewer().selection() == marked_)
      session.frame.suggested_repair = begin_repair;
    ImGui::BeginDisabled(!can_repair);
    if (button("Repair…", "Mend this. It can be undone.", key_for("Repair…"), Emphasis::plain, -FLT_MIN))
      begin_repair();
    ImGui::EndDisabled();
  }

  Table table_;
  Folds folds_;
  std::weak_ptr<const CheckedDocument> shown_;
  std::optional<Identity> choice_;
  size_t place_ = 0;
  std::optional<Selection> marked_;
};

}  // namespace

std::unique_ptr<Panel> make_findings_panel() { return std::make_unique<FindingsPanel>(); }

}  // namespace tensorloupe::ui
