#include <array>

#include "core/store/rebuilds.h"
#include "ui/dialogs/dialogs.h"
#include "ui/dialogs/tensor_form.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

std::vector<Element> parse_elements(DType dtype, std::string_view text) {
  constexpr std::string_view kSeparators = ",; \t[]";
  std::vector<Element> elements;
  for (size_t start = 0; (start = text.find_first_not_of(kSeparators, start)) != std::string_view::npos;) {
    const size_t end = std::min(text.find_first_of(kSeparators, start), text.size());
    elements.push_back(parse_element(dtype, text.substr(start, end - start)));
    start = end;
  }
  return elements;
}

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
      for (TensorHandle other{document, 0}; other; ++other.index) {
        const TensorState& state = other.state();
        if (state.shown.dtype != tensor().dtype || !layout_to_append(shape(), axis_, state.shown.layout)) continue;
        fitting_.push_back(state.shown);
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

  Outcome outcome() const override {
    if (from_tensor_ == 1) {
      if (fitting_.empty()) fail("No open tensor has this type and agrees in its other sizes.");
      return {appended(tensor(), axis_, fitting_[chosen_]), "Append " + names_[chosen_].label};
    }
    std::vector<Element> values = parse_elements(tensor().dtype, values_);
    Shape slices = shape();
    slices.erase(slices.begin() + axis_);
    const int64_t per_slice = element_count(slices);
    const int64_t count = std::ssize(values);
    if (count == 0 || (count > 1 && (per_slice == 0 || count % per_slice != 0)))
      fail("Type one value, or {} for each new slice.", with_commas(per_slice));
    slices.insert(slices.begin(), count == 1 ? 1 : count / per_slice);
    std::vector<int> axes(slices.size());
    for (int axis = 0; axis < std::ssize(slices); ++axis)
      axes[axis] = axis == axis_ ? 0 : axis < axis_ ? axis + 1 : axis;
    const LazyTensor more = apply_view(tensor_of_elements(std::move(values), slices), View(slices).permute(axes));
    return {appended(tensor(), axis_, more), fmt("Append {}", counted(more.layout.count(), "value"))};
  }

  int axis_ = 0;
  int from_tensor_ = 0;
  std::string values_ = "0";
  std::vector<LazyTensor> fitting_;
  std::vector<Option> names_;
  int chosen_ = 0;
};

}  // namespace

std::unique_ptr<Dialog> make_append_dialog(const Session& session) { return std::make_unique<AppendDialog>(session); }

}  // namespace tensorloupe::ui
