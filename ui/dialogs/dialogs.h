#pragma once

#include <functional>
#include <memory>

#include "core/analysis/repair.h"
#include "ui/session.h"

namespace tensorloupe::ui {

enum class OpenFor : uint8_t { looking, raw_data, comparing, checkpoints, lesson };
std::unique_ptr<Dialog> make_open_dialog(Session& session, OpenFor purpose = OpenFor::looking);
// `reason` is why the file could not be opened in the usual way, if that was tried.
std::unique_ptr<Dialog> make_raw_dialog(Session& session, std::filesystem::path path, std::string reason);
// `reason` is why the table did not read, if that is why we ask.
std::unique_ptr<Dialog> make_table_dialog(std::string reason, std::function<void(const TableDialect&)> read);
std::unique_ptr<Dialog> make_layers_dialog(Session& session);
// With `then`, only the whole document can be saved, and `then` runs once it is.
std::unique_ptr<Dialog> make_save_dialog(Session& session, std::shared_ptr<Document> document,
                                         std::function<void()> then);
std::unique_ptr<Dialog> make_export_dialog(Session& session);
std::unique_ptr<Dialog> make_export_diagram_dialog(Session& session);
std::unique_ptr<Dialog> make_lessons_dialog();
std::unique_ptr<Dialog> make_new_tensor_dialog();
// `proceed` runs once the edits are saved or given up.
std::unique_ptr<Dialog> make_unsaved_dialog(std::shared_ptr<Document> document,
                                            std::function<void(bool saved)> proceed);
std::unique_ptr<Dialog> make_go_to_dialog();
std::unique_ptr<Dialog> make_cell_dialog(Session& session, Index index);
std::unique_ptr<Dialog> make_fill_dialog(const Session& session);
std::unique_ptr<Dialog> make_repair_dialog(Session& session, const Repair& start);
std::unique_ptr<Dialog> make_resize_dialog(const Session& session);
std::unique_ptr<Dialog> make_append_dialog(const Session& session);
std::unique_ptr<Dialog> make_layout_dialog(const Session& session);
std::unique_ptr<Dialog> make_cast_dialog(Session& session);
std::unique_ptr<Dialog> make_reinterpret_dialog(Session& session);
std::unique_ptr<Dialog> make_pack_dialog(const Session& session);
std::unique_ptr<Dialog> make_palette_dialog();
std::unique_ptr<Dialog> make_help_dialog();

}  // namespace tensorloupe::ui
