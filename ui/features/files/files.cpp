#include "ui/features/files/files.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/document/recovery.h"
#include "core/formats/format_table.h"
#include "core/viewing/snippets.h"
#include "ui/state/commands.h"
#include "ui/state/open_form.h"

namespace tensorloupe::ui {
namespace {

void ask_for_file(Session& session) {
  session.requests.dialog =
      make_open_dialog(session, "Open", kModelHint, Opens::model,
                       [&session](const std::filesystem::path& path) { session.workspace.open(path); });
}

void ask_for_raw_data(Session& session) {
  session.requests.dialog = make_open_dialog(
      session, "Open raw data", "Any file, whatever its format. You say next what its bytes hold.", Opens::file,
      [&session](const std::filesystem::path& path) { session.requests.dialog = make_raw_dialog(session, path, ""); });
}

bool has_table_file(const Session& s) {
  return has_document(s) && !document(s)->path().empty() && format_of(document(s)->file()).is(Format::kTable);
}

void toggle_metadata(Session& s) {
  toggle_tab(s, "Metadata");
  if (!s.preferences.tab.empty()) s.requests.field = "Metadata filter";
}

void ask_about_bytes(Session& session) {
  const std::optional<Workspace::Question> question = session.workspace.take_question();
  if (!question) return;
  if (question->read_table) {
    session.requests.dialog = make_table_dialog(question->reason, question->read_table);
  } else if (!question->path.empty()) {
    session.requests.dialog = make_raw_dialog(session, question->path, question->reason);
  } else if (has_tensor(session) && document(session)->file().is_untyped) {
    action_named("Reinterpret…").perform(session);
  }
}

void read_table_again(Session& s) {
  s.requests.dialog =
      make_table_dialog("", [&workspace = s.workspace, path = document(s)->path()](const TableDialect& dialect) {
        workspace.open(path, {.table = dialect});
      });
}

void copy_text(Session& s, const std::string& text) {
  ImGui::SetClipboardText(text.c_str());
  const std::string_view lines = trimmed(text);
  s.jobs.notify(fmt("Copied: {}", lines.substr(lines.rfind('\n') + 1)));
}

void paste(Session& session) {
  const char* text = ImGui::GetClipboardText();
  if (text == nullptr) fail("Cannot paste: there is no text. A browser gives it only for Ctrl+V.");
  session.workspace.paste(text);
}

// Asks about each modified document in turn, then calls `then`.
void settle_edits(Session& session, std::vector<std::shared_ptr<Document>> documents,
                  const std::function<void()>& then) {
  std::erase_if(documents, [](const auto& document) { return !document->has_unkept_work(); });
  if (documents.empty()) {
    then();
    return;
  }
  const std::shared_ptr<Document> document = documents.back();
  // A saved document is looked at again, since it may have been edited during the save.
  session.requests.dialog = make_unsaved_dialog(document, [&session, documents, then](bool saved) {
    settle_edits(session, {documents.begin(), documents.end() - (saved ? 0 : 1)}, then);
  });
}

// clang-format off
std::vector<Action> files_actions() {
  return {
    {"File", "Open…", kCtrl | ImGuiKey_O, "Open a file, a model's folder, or a model in the Hugging Face cache.",
     nullptr, ask_for_file},
    {"File", "Open raw data…", kCtrl | kShift | ImGuiKey_O, "Read any file as bare elements, with a live preview.",
     nullptr, ask_for_raw_data},
    {"File", "Read the table again…", 0, "Choose its separator, decimal mark and header rows.", has_table_file, read_table_again},
    {"File", "Cut into layers…", kCtrl | ImGuiKey_L, "Show a tiny-cuda-nn file's layers and grid levels, by its config.",
     [](const Session& s) { return has_document(s) && document(s)->file().trainer; },
     [](Session& s) { s.requests.dialog = make_layers_dialog(s); }},
    separated({"File", "Save", kCtrl | ImGuiKey_S, "Write the document's edits to its file.",
     has_document, [](Session& s) { save_document(s, document(s)); }}),
    {"File", "Save as…", kCtrl | kShift | ImGuiKey_S, "Save the view, the tensor or the document, in any format.",
     has_document, [](Session& s) { s.requests.dialog = make_save_dialog(s, document(s), {}); }},
    {"File", "Save workspace…", kCtrl | kShift | ImGuiKey_W, "Keep the open files, panes, notes and unsaved edits, to come back to or pass on.",
     has_document, [](Session& s) { s.requests.dialog = make_save_workspace_dialog(s); }},
    {"File", "Recover edits…", 0, "Bring back the unsaved work of a window that was killed.", has_work_to_recover, offer_recovery},
    {"File", "Export figure…", kCtrl | ImGuiKey_E, "Save the view as a PNG with axes and a colour bar.",
     has_elements, [](Session& s) { s.requests.dialog = make_export_dialog(s); }},
    separated({"File", "Close", kCtrl | ImGuiKey_W, "Close the document.",
     has_document, [](Session& s) { close_document(s, document(s)); }}),
    {"File", "Quit", kCtrl | ImGuiKey_Q, "Close the window.", nullptr, request_quit},

    separated({"Edit", "Copy readout", kCtrl | ImGuiKey_C, "Copy the index, value, bits and offset under the pointer.",
     [](const Session& s) { return !s.frame.hover_text.empty(); },
     [](Session& s) { ImGui::SetClipboardText(s.frame.hover_text.c_str()); }}),
    offered(Action::kOnPicture, {"Edit", "Copy as command", kCtrl | kShift | ImGuiKey_C, "Copy the command line that reopens this view.",
     has_tensor, [](Session& s) { copy_text(s, command_to_reopen(s.viewer())); }}),
    {"Edit", "Copy as Python", kCtrl | kShift | ImGuiKey_P, "Copy the selection, or else the view, as a NumPy slice.",
     has_tensor, [](Session& s) { copy_text(s, python_for_slice(s.viewer())); }},
    {"Edit", "Paste a matrix", kCtrl | ImGuiKey_V, "Open cells from a spreadsheet, or an array that NumPy or PyTorch printed.",
     nullptr, paste},
    {"Edit", "Add a metadata key…", 0, "Right-click a key in the Metadata tab to change or remove it.",
     has_document, [](Session& s) { s.requests.dialog = make_key_dialog(document(s), ""); }},

    {"View", "Metadata", kCtrl | ImGuiKey_M, "Show or hide the file's keys and notes, below the heatmap.",
     has_document, toggle_metadata, [](const Session& s) { return s.preferences.tab == "Metadata"; }},
  };
}
// clang-format on

}  // namespace

void save_document(Session& session, const std::shared_ptr<Document>& document, std::function<void()> then) {
  if (document->can_save_in_place() && !document->is_modified()) {
    then ? then() : session.jobs.notify("There are no edits to save. Save as can save a view.");
  } else if (document->can_save_in_place()) {
    session.workspace.save(document, document->path(), document->save_options(), std::move(then));
    const TensorHandle& current = session.workspace.current();
    if (current && !current.state().view.text().empty())
      session.jobs.notify("Save writes whole tensors. Save as can save the view.");
  } else {
    session.requests.dialog = make_save_dialog(session, document, std::move(then));
  }
}

void close_document(Session& session, const std::shared_ptr<Document>& document) {
  settle_edits(session, {document}, [&session, document] { session.workspace.close(document); });
}

void request_quit(Session& session) {
  if (!session.jobs.running().empty()) {
    // A save that is under way gets to finish; if it fails, the window stays to say so.
    session.jobs.start("Quitting", [&session, failures = session.jobs.failures()]() -> Jobs::Sequel {
      return [&session, failures] {
        if (session.jobs.failures() == failures) request_quit(session);
      };
    });
    return;
  }
  settle_edits(session, session.workspace.documents(), [&session] {
    session.get<Recovery>().clear();
    session.requests.quit = true;
  });
}

Feature files_feature() {
  return {.actions = files_actions(),
          .tabs = {{"Metadata", 100, make_metadata_panel}},
          .install = install_workspaces,
          .begin_frame = [](Session& session, bool holds_still) {
            if (!holds_still) ask_about_bytes(session);
            guard_unsaved_work(session, holds_still || session.requests.dialog);
          }};
}

}  // namespace tensorloupe::ui
