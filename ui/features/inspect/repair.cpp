#include <algorithm>
#include <array>

#include "core/analysis/repair_plan.h"
#include "ui/features/inspect/inspect.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"
#include "ui/state/tensor_form.h"

namespace tensorloupe::ui {
namespace {

enum RepairKind : uint8_t { kReplace, kClamp, kScale, kRows, kColumns };

double number_in(std::string_view text) {
  const std::optional<double> number = parse_real(trimmed(text));
  if (!number) fail("{} is not a number", in_quotes(text));
  return *number;
}

Repair typed_repair(int kind, std::string_view text, const Shape& shape, int column_axis) {
  if (kind == kReplace) return {.replacement = number_in(text)};
  if (kind == kClamp) return {.bounds = parse_bounds(text)};
  if (kind == kScale) return {.factor = number_in(text)};
  if (shape.empty()) fail("a scalar has no rows");
  const int axis = kind == kRows ? 0 : column_axis;
  return {.rows = parse_rows(text, shape[axis]), .axis = axis};
}

class RepairDialog final : public TensorForm {
 public:
  RepairDialog(Session& session, const Repair& start)
      : TensorForm(session, "Repair", 540),
        view_(handle().state().view),
        target_(session.viewer().target()),
        column_axis_(start.axis > 0 ? start.axis : view_.rank() - 1),
        changes_(session.queues.statistics) {
    kind_ = start.bounds ? kClamp : start.rows.empty() ? kReplace : start.axis == 0 ? kRows : kColumns;
    if (const std::optional<Selection>& selection = session.viewer().selection(); selection && view_.rank() > 0) {
      texts_[kRows] = fmt("{}:{}", selection->first.front(), selection->last.front() + 1);
      texts_[kColumns] = fmt("{}:{}", selection->first[column_axis_], selection->last[column_axis_] + 1);
    }
    if (start.bounds) texts_[kClamp] = fmt("{}:{}", start.bounds->first, start.bounds->second);
    if (!start.rows.empty()) texts_.at(kind_) = rows_text(start.rows);
    if (const CheckedDocument* checked = session.get<DocumentChecks>().result_for(*handle().document))
      find_others(checked->report);
  }

  void draw(Session& session) override {
    static const std::array<Option, 5> kinds{{{"NaN and Inf", "Replace the values that are not finite."},
                                              {"Clamp", "Bring the values into a range."},
                                              {"Scale", "Multiply the values."},
                                              {"Rows", "Set some rows to the mean of the others."},
                                              {"Columns", "Set some columns to the mean of the others."}}};
    ImGui::SetNextItemWidth(-FLT_MIN);
    const bool switched = segmented("Repair", kinds, kind_);
    field_label(std::array{"Become", "Range", "Factor", "Rows", "Columns"}.at(kind_));
    switched ? ImGui::SetKeyboardFocusHere() : focus_next();
    text_field("Amount", texts_.at(kind_), std::array{"", "-1:1", "", "3, 10:20", "3, 10:20"}.at(kind_), Font::number,
               ImGuiInputTextFlags_AutoSelectAll);
    if (kind_ == kReplace && !others_.empty()) {
      checkbox("Also in the other tensors", everywhere_, "All those in which the check found NaN or infinities.");
      ImGui::SameLine();
      label_text(fmt("({})", others_.size()), colors().faint);
    }
    if (kind_ >= kRows) wrapped_text("These get the mean of the others' finite values.", colors().faint, Font::small);
    if (!texts_.at(kind_).empty()) draw_outcome(session);
    draw_buttons("Repair", [&] { return mend(session); }, is_confirmed_ && !changes_.is_busy());
  }

 private:
  void find_others(const CheckReport& report) {
    const std::vector<NamedTensor>& tensors = handle().document->file().tensors;
    for (const Finding& finding : report.findings) {
      const size_t index = finding.tensor.value_or(SIZE_MAX);
      if ((finding.kind == Fault::nan || finding.kind == Fault::inf) && index != handle().index() &&
          index < tensors.size() && !tensors[index].is_packed && (others_.empty() || others_.back() != index))
        others_.push_back(index);
    }
  }

  // A selected row is the row to mend, not the part to take the mean of.
  const View& scope() const { return kind_ >= kRows ? view_ : target_; }

  void draw_outcome(Session& session) {
    changes_.request({kind_, texts_.at(kind_)},
                     [&cache = session.cache, file = file_, index = handle().index(), view = scope(), kind = kind_,
                      text = texts_.at(kind_), columns = column_axis_] {
                       return try_repair(*file, index, view, typed_repair(kind, text, view.shape(), columns), cache);
                     });
    changes_.poll(session.frame.deadline);
    session.frame.busy = session.frame.busy || changes_.is_busy();
    if (changes_.has_failed()) return report_problem(changes_.error());
    const RepairOutcome* outcome = changes_.is_current() ? changes_.result() : nullptr;
    const std::string text = outcome == nullptr ? "Counting…"
                                                : fmt("{} of {}{} will change.", counted(outcome->changed, "value"),
                                                      printable(handle().name()), scope().text());
    wrapped_text(text, colors().faint, Font::small);
    log_text("outcome", text);
    if (outcome != nullptr && outcome->zeroed > 0 && kind_ == kScale)
      wrapped_text(fmt("{} will become zero.", counted(outcome->zeroed, "value")), colors().warning, Font::small);
  }

  // Returns false while the values are still being tried.
  bool mend(Session& session) {
    const Repair chosen = typed_repair(kind_, texts_.at(kind_), scope().shape(), column_axis_);
    is_confirmed_ = changes_.is_busy();
    if (is_confirmed_) return false;
    if (changes_.has_failed()) throw Error(changes_.error());
    edit::Mend mending{handle().name(), scope().text(), chosen};
    for (const size_t other : everywhere_&& kind_ == kReplace ? others_ : std::vector<size_t>())
      mending.others.push_back(file_->tensors[other].name);
    check_still_showing(session);
    apply(session, mending);
    return true;
  }

  std::shared_ptr<const TensorFile> file_ = std::make_shared<const TensorFile>(handle().document->file());
  bool is_confirmed_ = false;
  View view_;
  View target_;
  int column_axis_;
  int kind_ = kReplace;
  std::array<std::string, 5> texts_{"0", "", "1", "", ""};
  std::vector<size_t> others_;
  bool everywhere_ = false;
  Latest<std::pair<int, std::string>, RepairOutcome> changes_;
};

}  // namespace

std::unique_ptr<Dialog> make_repair_dialog(Session& session, const Repair& start) {
  return std::make_unique<RepairDialog>(session, start);
}

}  // namespace tensorloupe::ui
