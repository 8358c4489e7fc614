#pragma once

#include <imgui.h>

#include <functional>

#include "core/analysis/finding.h"
#include "ui/state/session.h"

// What several features do. Failures throw.
namespace tensorloupe::ui {

// The values on screen; see DiffView::subject. Fails while a comparison has yet to make them.
LazyTensor values_on_screen(const Session& session);
Subject subject_of(const Session& session);

// To the current document. The colours then fit the new values.
void apply(Session& session, const Edit& edit);
void change_view(Session& session, const std::function<void(View&)>& change, std::string label);
// Without its view, so that the tensor's own indices apply.
void show_whole(Session& session, const TensorHandle& tensor);
double readable_cell_pixels();
void go_to(Session& session, const Index& index);
void change_display(Session& session, const std::function<void(DisplaySettings&)>& change);

// Before a text field. Gives it the keyboard, if an action has asked for that.
bool take_keyboard(Session& session, std::string_view field);
ImU32 severity_color(Severity severity);

}  // namespace tensorloupe::ui
