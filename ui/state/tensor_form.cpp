#include "ui/state/tensor_form.h"

#include "ui/kit/widgets.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {

TensorForm::TensorForm(const Session& session, std::string form_title, float design_width)
    : Form(std::move(form_title), design_width), handle_(session.workspace.current()), whole_(handle_.state().whole) {}

void TensorForm::check_still_showing(const Session& session) const {
  if (session.workspace.current() != handle_ || handle_.state().whole != whole_) fail("Another tensor is showing now.");
}

void TensorForm::draw_tensor_buttons(const Session& session, const char* label, const std::function<void()>& confirm) {
  draw_buttons(label, [&] {
    check_still_showing(session);
    confirm();
    return true;
  });
}

std::string tensor_text(const LazyTensor& tensor) {
  return fmt("{} {}", dtype_name(tensor.dtype), shape_text(tensor.layout.shape));
}

void RebuildForm::draw(Session& session) {
  if (!handle()) return void(finished = true);
  if (!handle().state().view.text().empty())
    wrapped_text(fmt("This applies to the whole tensor, {}, not to the view.", tensor_text(tensor())), colors().faint);
  draw_fields(session);
  ImGui::Dummy(dp(0, 2));
  try {
    const LazyTensor result = rebuilt_by(*handle().document, edit()).value().replacement.whole;
    session.cache.check_room(result.storage->bytes());
    fact("Becomes", tensor_text(result), colors().text);
    fact("New strides", fmt("({})", join(result.layout.strides, ", ")), colors().text);
    fact("Takes", short_bytes(result.storage->bytes()), colors().text);
    const std::string loss = warning();
    if (!loss.empty()) wrapped_text(loss, colors().warning, Font::small);
    log_text("warning", loss);
    if (handle().document->sharing_memory(handle().index()).size() > 1)
      wrapped_text("It gets memory of its own, and shares no more.", colors().faint, Font::small);
  } catch (const Error& error) {
    report_problem(error.what());
  }
  draw_tensor_buttons(session, button_label_, [&] { apply(session, edit()); });
}

}  // namespace tensorloupe::ui
