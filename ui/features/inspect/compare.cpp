#include <algorithm>
#include <array>

#include "ui/features/inspect/inspect.h"
#include "ui/state/actions.h"
#include "ui/state/drawer_widgets.h"

namespace tensorloupe::ui {
namespace {

constexpr auto kPairColumns = std::to_array<TableColumn>({{"Verdict", 120},
                                                          {"Tensor", -4},
                                                          {"Error", 76, TableColumn::kNumber},
                                                          {"Largest", 76, TableColumn::kNumber, true},
                                                          {"Cosine", 82, TableColumn::kNumber, true},
                                                          {"", -4, TableColumn::kSentence}});

ImU32 color_of(const PairReport& report) {
  const Explanation& explanation = report.explanation;
  if (!explanation.sums || explanation.sums->nonfinite > 0 || !report.warning.empty()) return colors().error;
  const Verdict verdict = explanation.verdict;
  if (verdict == Verdict::identical) return colors().faint;
  return verdict == Verdict::rounded || verdict == Verdict::quantized || verdict == Verdict::renamed ? colors().accent
                                                                                                     : colors().warning;
}

std::string name_of(const std::shared_ptr<Document>& document, const std::optional<PairSide>& side) {
  const TensorHandle tensor{document, side ? side->index : SIZE_MAX};
  return tensor ? tensor.name() + side->view_text() : "";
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
    // The first two, or the current one and the first other.
    if (!comparison.document(0)) {
      const std::shared_ptr<Document>& current = session.workspace.current().document;
      comparison.set_documents(open.front(), current == open.front() ? open[1] : current);
    }
    draw_documents(session);
    ImGui::SameLine(0, dp(12));
    Comparison::Scan& scan = comparison.update();
    if (!draw_scan_state(session, scan, "Comparing") && scan.result() != nullptr)
      draw_summary("comparison", verdict_counts(**scan.result()), colors().text);
    if (scan.result() != nullptr) draw_pairs(session, *scan.result());
  }

 private:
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
      options.push_back({document->title(), printable(document->path().string())});
    std::array<int, 2> chosen{};
    for (const int side : {0, 1}) {
      const auto found = std::ranges::find(open, session.get<Comparison>().document(side));
      chosen.at(side) = found == open.end() ? side : static_cast<int>(found - open.begin());
    }
    const std::array before = chosen;
    const float width = std::min(dp(200), ImGui::GetContentRegionAvail().x / 4);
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

  void draw_pairs(Session& session, const std::shared_ptr<const std::vector<PairReport>>& reports) {
    const std::array documents{session.get<Comparison>().document(0), session.get<Comparison>().document(1)};
    if (shown_.lock() != reports) table_.chosen.reset();
    shown_ = reports;
    const auto cells = [&](size_t row) -> std::vector<TableCell> {
      const PairReport& report = (*reports)[row];
      const auto [relative, largest, cosine] = report.figures();
      // The picture's title gives the other name, where a rule accounts for it.
      std::string names = report.pair.a ? name_of(documents[0], report.pair.a) : name_of(documents[1], report.pair.b);
      if (report.pair.by == PairedBy::content) names += " → " + name_of(documents[1], report.pair.b);
      const std::string& message = report.explanation.message;
      const auto number = [&](const std::string& text) { return TableCell{text, colors().text, Font::small_number}; };
      return {{std::string(report.label()), color_of(report), Font::number},
              {names, colors().text},
              number(relative),
              number(largest),
              number(cosine),
              report.warning.empty()
                  ? TableCell{message.substr(message.starts_with("B is ") ? 5 : 0), colors().faint, Font::small}
                  : TableCell{report.warning, colors().error, Font::small}};
    };
    const std::optional<size_t> picked =
        table_.draw("pair", kPairColumns, reports->size(), cells, session.requests.list_step);
    if (!picked) return;
    const TensorPair& pair = (*reports)[*picked].pair;
    const bool shows_a = pair.a && !pair.a->slice;
    const TensorHandle tensor{documents.at(shows_a ? 0 : 1), (shows_a ? pair.a : pair.b)->index};
    if (tensor) session.workspace.select(tensor);
  }

  Table table_;
  std::weak_ptr<const std::vector<PairReport>> shown_;
};

}  // namespace

std::unique_ptr<Panel> make_compare_panel() { return std::make_unique<ComparePanel>(); }

}  // namespace tensorloupe::ui
