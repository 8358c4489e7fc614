#pragma once

#include "core/document/edit.h"
#include "ui/state/feature.h"

namespace tensorloupe::ui {

Feature edit_feature();

struct InitSettings {
  bool operator==(const InitSettings&) const = default;

  Initializer initializer;
  uint64_t seed = 1337;
};
// Returns whether one changed.
bool draw_init_controls(InitSettings& settings);

// Holding shows a change of scale. But trained weights' range would hide a fresh tensor, and so a change of seed.
enum class RangeAfter : uint8_t { refit, hold, refit_then_hold };
// The selection, or else the view. See Document::edit for `gesture`.
void reinitialize(Session& session, RangeAfter range = RangeAfter::refit, uint64_t gesture = 0);
void step_history(Session& session, size_t steps_done);
// `stem`, with a number if the document has that name already.
std::string unused_name(const Document& document, const std::string& stem);

std::unique_ptr<Panel> make_init_panel();
std::unique_ptr<Panel> make_history_panel();
std::unique_ptr<Dialog> make_new_tensor_dialog();
std::unique_ptr<Dialog> make_cell_dialog(Session& session, Index index);
std::unique_ptr<Dialog> make_fill_dialog(const Session& session);
std::unique_ptr<Dialog> make_resize_dialog(const Session& session);
std::unique_ptr<Dialog> make_append_dialog(const Session& session);
std::unique_ptr<Dialog> make_layout_dialog(const Session& session);
std::unique_ptr<Dialog> make_cast_dialog(Session& session);
std::unique_ptr<Dialog> make_reinterpret_dialog(Session& session);
std::unique_ptr<Dialog> make_pack_dialog(const Session& session);
std::unique_ptr<Dialog> make_rename_dialog(Session& session);
std::unique_ptr<Dialog> make_copy_dialog(const Session& session);

}  // namespace tensorloupe::ui
