#pragma once

#include <imgui.h>

#include "core/analysis/repair.h"
#include "ui/session.h"

// The commands for finding and mending faults. Failures throw.
namespace tensorloupe::ui {

// Closes the drawer if it shows this tab already.
void toggle_drawer(Session& session, Drawer tab);
// Sets the current tensor against what the drawer's tab calls for, if anything.
void follow_counterpart(Session& session);

// Without its view, so that the tensor's own indices apply.
void show_whole(Session& session, const TensorHandle& tensor);
// The whole tensor, or the slice that the finding is about.
void show_scope_of(Session& session, const std::shared_ptr<Document>& document, const Finding& finding);
// Zooms to its `number`th cell or line.
void show_finding(Session& session, const std::shared_ptr<Document>& document, const Finding& finding, size_t number);
// Empty if there is no obvious one.
std::optional<Repair> suggested_repair(const Finding& finding);
void go_to_largest_error(Session& session);

void compare_with_file(Session& session, const std::filesystem::path& path);
void pin_current_view(Session& session);
void flip_sides(Session& session);
void flip_difference(Session& session);

void open_checkpoints(Session& session, const std::filesystem::path& folder, const OpenOptions& options,
                      std::function<void()> then);
void toggle_watching(Session& session);
void step_run(Session& session, int direction);

ImU32 severity_color(Severity severity);

}  // namespace tensorloupe::ui
