#pragma once

#include "ui/state/feature.h"

namespace tensorloupe::ui {

Feature files_feature();

// Asks for a name if there is none. `then` runs once the file is written.
void save_document(Session& session, const std::shared_ptr<Document>& document, std::function<void()> then = {});
// These ask before unsaved edits or notes are lost.
void close_document(Session& session, const std::shared_ptr<Document>& document);
void request_quit(Session& session);

// With copies of the documents, for a worker to write.
SavedWorkspace snapshot_of(const Session& session);
// In the background. `then` is told whether everything came back.
void open_workspace(Session& session, const std::filesystem::path& path, std::function<void(bool is_whole)> then = {});
// Offers what a window that was killed has left, and keeps what this one would lose.
void guard_unsaved_work(Session& session, bool has_dialog);
bool has_work_to_recover(const Session& session);
void offer_recovery(Session& session);
void install_workspaces(Session& session);

std::unique_ptr<Panel> make_metadata_panel();
// `reason` is why the file could not be opened in the usual way, if that was tried.
std::unique_ptr<Dialog> make_raw_dialog(Session& session, std::filesystem::path path, std::string reason);
// `reason` is why the table did not read, if that is why we ask.
std::unique_ptr<Dialog> make_table_dialog(std::string reason, std::function<void(const TableDialect&)> read);
std::unique_ptr<Dialog> make_layers_dialog(Session& session);
// With `then`, only the whole document can be saved, and `then` runs once it is.
std::unique_ptr<Dialog> make_save_dialog(Session& session, std::shared_ptr<Document> document,
                                         std::function<void()> then);
std::unique_ptr<Dialog> make_save_workspace_dialog(Session& session, std::function<void()> then = {});
std::unique_ptr<Dialog> make_export_dialog(Session& session);
// `proceed` runs once the edits are saved or given up.
std::unique_ptr<Dialog> make_unsaved_dialog(std::shared_ptr<Document> document,
                                            std::function<void(bool saved)> proceed);
// With no key, it adds one.
std::unique_ptr<Dialog> make_key_dialog(std::shared_ptr<Document> document, std::string key);

}  // namespace tensorloupe::ui
