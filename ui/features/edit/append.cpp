#include <array>

#include "core/store/rebuilds.h"
#include "ui/features/edit/edit.h"
#include "ui/kit/widgets.h"
#include "ui/state/tensor_form.h"

namespace tensorloupe::ui {
namespace {

class AppendDialog final : public RebuildForm {
 public:
  explicit AppendDialog(const Session& session) : RebuildForm(session, "Append", "Append") { find_fitting(session); }

 private:
  const Shape& shape() const { return tensor().layout.shape; }

  void find_fitting(const Session& session) {
    fitting_.clear();
    names_.clear();
    chosen_ = 0;
    for (const std::shared_ptr<Document>& document : session.workspace.documents()) {
      for (TensorHandle other{document, 0}; other; other = {document, other.index() + 1}) {
        const TensorState& state = other.state();
        if (state.shown.dtype != tensor().dtype || !layout_to_append(shape(), axis_, state.shown.layout)) continue;
        fitting_.push_back(other);
        names_.push_back({printable(other.name()) + state.view.text(),
                          fmt("{} in {}", tensor_text(state.shown), printable(document->title()))});
      }
    }
  }

  void draw_fields(Session& session) override {
    if (shape().size() > 1) {
      std::vector<Option> axes;
      for (size_t axis = 0; axis < shape().size(); ++axis) {
        const char* meaning = shape().size() > 2 ? "" : axis == 0 ? ": more rows" : ": more columns";
        axes.push_back({fmt("axis {} ({}){}", axis, shape()[axis], meaning)});
      }
      field_label("Along");
      if (dropdown("Along", axes, axis_, "The axis that grows.")) find_fitting(session);
    }
    field_label("What");
    segmented(
        "What",
        std::array{Option{"Values", "Numbers that you type."},
                   Option{"A tensor", "Any open tensor of this type, through its view, whose other sizes agree."}},
        from_tensor_);
    if (from_tensor_ == 0) {
      field_label("Values");
      focus_next();
      text_field("New values", values_, "1, 2, 3", Font::number, ImGuiInputTextFlags_AutoSelectAll);
      tooltip("One new slice after another, each in index order. A single value fills one slice.");
    } else if (!names_.empty()) {
      field_label("Tensor");
      dropdown("Appended tensor", names_, chosen_, names_[chosen_].tip);
    }
  }

  Edit edit() const override {
    if (from_tensor_ == 0) return edit::AppendValues{handle().name(), axis_, values_};
    if (fitting_.empty()) fail("No open tensor has this type and agrees in its other sizes.");
    const TensorHandle& donor = fitting_[chosen_];
    const bool is_own = donor.document == handle().document;
    if (!is_own && (!copied_ || copied_->lineage() != donor.document->lineage()))
      copied_ = std::make_shared<const Document>(*donor.document);
    return edit::AppendTensor{
        handle().name(), axis_, {is_own ? nullptr : copied_, donor.name(), donor.state().view.text()}};
  }

  int axis_ = 0;
  int from_tensor_ = 0;
  std::string values_ = "0";
  std::vector<TensorHandle> fitting_;
  mutable std::shared_ptr<const Document> copied_;  // Of the chosen one's document.
  std::vector<Option> names_;
  int chosen_ = 0;
};

}  // namespace

std::unique_ptr<Dialog> make_append_dialog(const Session& session) { return std::make_unique<AppendDialog>(session); }

}  // namespace tensorloupe::ui
