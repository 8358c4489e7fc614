#include "core/compute/memory.h"
#include "core/tasks/latest.h"
#include "ui/features/edit/edit.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"
#include "ui/state/tensor_form.h"

namespace tensorloupe::ui {
namespace {

class CellDialog final : public TensorForm {
 public:
  CellDialog(Session& session, Index index)
      : TensorForm(session, fmt("Set [{}]", join(index, ", ")), 420),
        index_(std::move(index)),
        shown_(session.viewer().tensor().state().shown),
        old_(session.queues.picture) {}

  void draw(Session& session) override {
    old_.request(shown_, [&cache = session.cache, shown = shown_, index = index_] {
      return read_element(cache.open(shown), index);
    });
    old_.poll(session.frame.deadline);
    ImGui::SetNextItemWidth(-FLT_MIN);
    focus_next();
    text_field("Value", text_, old_.result() != nullptr ? to_text(*old_.result()).c_str() : "", Font::number);
    wrapped_text(fmt("A value of type {}, or its bits as 0x…", info(shown_.dtype).name), colors().faint, Font::small);
    draw_tensor_buttons(session, "Set", [&] {
      if (!text_.empty())
        session.workspace.apply(handle().document,
                                edit::SetElement{handle().name(), handle().state().view.text(), index_, text_});
    });
  }

 private:
  Index index_;
  LazyTensor shown_;
  Latest<LazyTensor, Element> old_;
  std::string text_;
};

}  // namespace

std::unique_ptr<Dialog> make_cell_dialog(Session& session, Index index) {
  return std::make_unique<CellDialog>(session, std::move(index));
}

}  // namespace tensorloupe::ui
