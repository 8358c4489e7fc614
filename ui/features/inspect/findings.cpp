#include <algorithm>
#include <array>

#include "core/analysis/repair_plan.h"
#include "core/formats/format_table.h"
#include "ui/features/inspect/inspect.h"
#include "ui/state/actions.h"
#include "ui/state/commands.h"
#include "ui/state/drawer_widgets.h"

namespace tensorloupe::ui {
namespace {

constexpr auto kFindingColumns = std::to_array<TableColumn>({{"", 136}, {"", -2}, {"", -3, TableColumn::kSentence}});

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
    if (shown_.lock() != *scan.result()) table_.chosen = row_of_choice(*document, report);
    shown_ = *scan.result();
    // A running program's values move on at once, but its tensors keep their shapes.
    const bool has_places = scan.is_current() || format_of(document->file()).is(Format::kKeepsChanging);
    if (!is_unfinished) {
      const auto unread = std::ranges::find_if(report.tensors, &TensorHealth::is_unreadable);
      const bool has_controls = table_.chosen && has_places;
      std::string summary = report.summary();
      summary.front() = static_cast<char>(std::toupper(summary.front()));
      draw_summary("check", summary, unread != report.tensors.end() ? colors().warning : colors().text,
                   has_controls ? dp(260) : 0);
      if (has_controls) draw_controls(session, document, report.findings[*table_.chosen]);
    }

    const std::vector<NamedTensor>& tensors = document->file().tensors;
    const auto cells = [&](size_t row) -> std::vector<TableCell> {
      const Finding& finding = report.findings[row];
      return {{std::string(fault_name(finding.kind)), severity_color(finding.severity), Font::number},
              cell_for_subject(finding, tensors),
              {finding.message, finding.severity == Severity::note ? colors().faint : colors().text}};
    };
    const std::optional<size_t> before = table_.chosen;
    const auto picked =
        table_.draw("finding", kFindingColumns, report.findings.size(), cells, session.requests.list_step);
    if (picked) choice_ = identity_of(*document, report.findings[*picked]);
    if (picked && has_places) show(session, document, report.findings[*picked], picked == before ? place_ + 1 : 0);
  }

 private:
  using Identity = std::tuple<uint64_t, std::optional<size_t>, Fault, std::optional<int64_t>>;

  static Identity identity_of(const Document& document, const Finding& finding) {
    return {document.lineage(), finding.first_tensor(), finding.kind, finding.slice};
  }

  // The choice outlives a new check, for as long as its fault does.
  std::optional<size_t> row_of_choice(const Document& document, const CheckReport& report) {
    for (size_t row = 0; row < report.findings.size(); ++row) {
      if (identity_of(document, report.findings[row]) != choice_) continue;
      if (place_ >= places_in(report.findings[row])) place_ = 0;
      return row;
    }
    choice_.reset();
    return std::nullopt;
  }

  void show(Session& session, const std::shared_ptr<Document>& document, const Finding& finding, size_t place) {
    place_ = place % std::max<size_t>(places_in(finding), 1);
    session.jobs.attempt([&] { show_finding(session, document, finding, place_); });
    marked_ = session.viewer().selection();
  }

  void draw_controls(Session& session, const std::shared_ptr<Document>& document, const Finding& finding) {
    const size_t places = places_in(finding);
    ImGui::SameLine(ImGui::GetCursorPosX() + ImGui::GetContentRegionAvail().x - dp(250));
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
  std::weak_ptr<const CheckedDocument> shown_;
  std::optional<Identity> choice_;
  size_t place_ = 0;
  std::optional<Selection> marked_;
};

}  // namespace

std::unique_ptr<Panel> make_findings_panel() { return std::make_unique<FindingsPanel>(); }

}  // namespace tensorloupe::ui
