#include "ui/state/commands.h"

#include "core/base/text.h"
#include "ui/kit/theme.h"

namespace tensorloupe::ui {

LazyTensor values_on_screen(const Session& session) {
  const LazyTensor* tensor = session.diff_view().tensor_of(session.diff_view().subject(), session.viewer());
  if (tensor == nullptr) fail("The comparison is not ready yet.");
  return *tensor;
}

Subject subject_of(const Session& session) {
  const TensorHandle& current = session.workspace.current();
  return session.menu_subject.value_or(
      Subject{current.document, current ? std::vector{current.index()} : std::vector<size_t>()});
}

void apply(Session& session, const Edit& edit) {
  session.workspace.apply(session.workspace.current().document, edit);
  session.viewer().release_range();
}

void change_view(Session& session, const std::function<void(View&)>& change, std::string label) {
  View view = session.workspace.current().state().view;
  change(view);
  session.workspace.set_view(view, std::move(label));
}

void show_whole(Session& session, const TensorHandle& tensor) {
  if (!tensor) return;
  session.workspace.select(tensor);
  session.workspace.set_view(View(tensor.state().whole.layout.shape), "Whole tensor");
}

double readable_cell_pixels() { return dp(64) * ImGui::GetIO().DisplayFramebufferScale.x; }

void go_to(Session& session, const Index& index) { session.viewer().go_to(index, readable_cell_pixels()); }

void change_display(Session& session, const std::function<void(DisplaySettings&)>& change) {
  DisplaySettings display = session.viewer().display();
  change(display);
  session.viewer().set_display(display);
}

bool take_keyboard(Session& session, std::string_view field) {
  if (session.requests.field != field) return false;
  ImGui::SetKeyboardFocusHere();
  session.requests.field = {};
  return true;
}

ImU32 severity_color(Severity severity) {
  return severity == Severity::error     ? colors().error
         : severity == Severity::warning ? colors().warning
                                         : colors().faint;
}

}  // namespace tensorloupe::ui
