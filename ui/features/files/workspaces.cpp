#include <algorithm>

#include "core/document/recovery.h"
#include "ui/features/files/files.h"
#include "ui/kit/widgets.h"
#include "ui/state/file_browser.h"
#include "ui/state/form.h"

namespace tensorloupe::ui {
namespace {

struct WorkspaceMemory {
  std::filesystem::path last;  // Opened or saved.
  std::optional<std::vector<Recovery::Orphan>> orphans;
};

void tell_problems(Session& session, const std::vector<std::string>& problems) {
  for (const std::string& problem : problems) session.jobs.notify(problem, true);
}

void show_workspace(Session& session, const SavedWorkspace& saved) {
  for (const std::shared_ptr<Document>& document : saved.documents) {
    if (document) session.workspace.add(document);
  }
  for (const Feature& feature : all_features()) {
    if (feature.restore == nullptr) continue;
    session.jobs.attempt([&] {
      try {
        feature.restore(session, saved);
      } catch (const Json::exception& error) {
        fail("Part of the workspace's screen is damaged: {}", error.what());
      }
    });
  }
  tell_problems(session, saved.problems);
}

void save_workspace(Session& session, const std::filesystem::path& path, std::function<void()> then) {
  session.jobs.start("Saving " + printable(path.filename().string()),
                     [&session, path, then = std::move(then), open = session.workspace.documents(),
                      saved = snapshot_of(session)]() -> Jobs::Sequel {
                       return
                           [&session, path, then, open, saved, problems = write_workspace(saved, path, Travels::yes)] {
                             for (size_t i = 0; i < open.size() && problems.empty(); ++i)
                               open[i]->mark_kept_in_workspace(saved.documents[i]->work());
                             session.get<WorkspaceMemory>().last = path;
                             session.workspace.recent().add(Workspace::full_path(path));
                             session.jobs.notify("Saved the workspace to " + printable(path.string()));
                             tell_problems(session, saved.problems);
                             tell_problems(session, problems);
                             if (then && problems.empty()) then();
                           };
                     });
}

class SaveWorkspaceDialog final : public Form {
 public:
  SaveWorkspaceDialog(Session& session, std::function<void()> then)
      : Form("Save workspace", 640),
        browser_(session, "workspace.loupe", FileBrowser::For::writing),
        then_(std::move(then)) {
    if (const std::filesystem::path& last = session.get<WorkspaceMemory>().last; !last.empty()) browser_.go_to(last);
  }

  void draw(Session& session) override {
    const bool picked = browser_.draw_list(session, 9);
    field_label("Name");
    focus_next();
    browser_.draw_name_field();
    wrapped_text(
        "It keeps the panes, comparisons, notes and unsaved edits. It holds no weights: it names their files by paths "
        "from its own folder.",
        colors().faint, Font::small);
    const auto save = [&] {
      if (browser_.enter_if_folder()) return false;
      if (!browser_.name.empty() && extension_of(browser_.name) != kWorkspaceExtension)
        browser_.name += kWorkspaceExtension;
      if (!browser_.confirm_replacing()) return false;
      save_workspace(session, browser_.path(), then_);
      return true;
    };
    draw_buttons(browser_.is_asking_to_replace() ? "Replace" : "Save", save, picked);
  }

 private:
  FileBrowser browser_;
  std::function<void()> then_;
};

class RecoveryDialog final : public Dialog {
 public:
  explicit RecoveryDialog(Recovery::Orphan orphan) : Dialog("Recover your edits?", 480), orphan_(std::move(orphan)) {}

  void draw(Session& session) override {
    wrapped_text(fmt("A window ended with unsaved work on {}.",
                     orphan_.titles.empty() ? "some files" : printable(join(orphan_.titles, ", "))),
                 colors().text);
    ImGui::Dummy(dp(0, 6));
    const bool discard = button("Discard", "Lose it.", {}, Emphasis::plain, dp(100));
    ImGui::SameLine(0, ImGui::GetContentRegionAvail().x - dp(300) - ImGui::GetStyle().ItemSpacing.x);
    const bool later = button("Later", "The offer stays in the menu bar.", "Escape", Emphasis::plain, dp(100));
    ImGui::SameLine();
    const bool recover =
        button("Recover", "Open the files, and replay the edits.", "Enter", Emphasis::primary, dp(100)) ||
        (!ImGui::IsWindowAppearing() && ImGui::IsKeyPressed(ImGuiKey_Enter, false));
    finished = discard || later || recover;
    if (discard || recover) session.get<WorkspaceMemory>().orphans->pop_back();
    if (discard) orphan_.discard();
    if (!recover) return;
    // What did not come back is offered again.
    open_workspace(session, orphan_.path, [&session, orphan = orphan_](bool is_whole) {
      if (is_whole) session.get<Recovery>().adopt(orphan);
    });
  }

 private:
  Recovery::Orphan orphan_;
};

void read_and_show(Session& session, const std::filesystem::path& path, std::function<void(bool)> then) {
  session.jobs.start("Opening the workspace", [&session, path, then = std::move(then)]() -> Jobs::Sequel {
    return [&session, path, then, saved = read_workspace(path)] {
      show_workspace(session, saved);
      if (then) return then(saved.problems.empty());
      session.get<WorkspaceMemory>().last = Workspace::full_path(path);
      for (const std::shared_ptr<Document>& document : saved.documents) {
        if (document) document->mark_kept_in_workspace(document->work());
      }
    };
  });
}

// Someone else's workspace may name any server.
class FetchDialog final : public Form {
 public:
  FetchDialog(std::vector<std::string> addresses, std::function<void()> go_on)
      : Form("Fetch from these addresses?", 640), addresses_(std::move(addresses)), go_on_(std::move(go_on)) {}

  void draw(Session& /*session*/) override {
    wrapped_text("The workspace's files are on servers. Opening it fetches their headers, and the tensors on screen.",
                 colors().text);
    ImGui::BeginChild("addresses", {0, dp(96)});
    for (const std::string& address : addresses_) wrapped_text(printable(address), colors().text, Font::small_number);
    ImGui::EndChild();
    log_text("addresses", join(addresses_, "\n"));
    draw_buttons("Fetch", [&] {
      go_on_();
      return true;
    });
  }

 private:
  std::vector<std::string> addresses_;
  std::function<void()> go_on_;
};

}  // namespace

SavedWorkspace snapshot_of(const Session& session) {
  SavedWorkspace saved{session.workspace.documents(), Json::object()};
  for (const Feature& feature : all_features()) {
    if (feature.record != nullptr) feature.record(session, saved);
  }
  for (std::shared_ptr<Document>& document : saved.documents) document = std::make_shared<Document>(*document);
  return saved;
}

void open_workspace(Session& session, const std::filesystem::path& path, std::function<void(bool)> then) {
  session.jobs.start("Opening the workspace", [&session, path, then = std::move(then)]() -> Jobs::Sequel {
    auto go_on = [&session, path, then] { read_and_show(session, path, then); };
    const std::vector<std::string> addresses = addresses_in_workspace(path);
    if (addresses.empty()) return go_on;
    return [&session, addresses, go_on] { session.requests.dialog = std::make_unique<FetchDialog>(addresses, go_on); };
  });
}

void guard_unsaved_work(Session& session, bool has_dialog) {
  Recovery& recovery = session.get<Recovery>();
  // Not at each frame of a drag.
  if (!ImGui::IsAnyMouseDown()) recovery.keep_up(session.workspace.documents(), [&] { return snapshot_of(session); });
  if (const std::string warning = recovery.take_warning(); !warning.empty()) session.jobs.notify(warning);
  std::optional<std::vector<Recovery::Orphan>>& orphans = session.get<WorkspaceMemory>().orphans;
  if (orphans) return;
  orphans.emplace();  // So that a failure is told only once.
  *orphans = recovery.orphans();
  // With other work at hand, the offer waits in the menu bar.
  if (!has_dialog && !orphans->empty() && session.jobs.running().empty() && !has_document(session))
    offer_recovery(session);
}

bool has_work_to_recover(const Session& session) {
  const auto& orphans = session.get<WorkspaceMemory>().orphans;
  return orphans && !orphans->empty();
}

void offer_recovery(Session& session) {
  session.requests.dialog = std::make_unique<RecoveryDialog>(session.get<WorkspaceMemory>().orphans->back());
}

void install_workspaces(Session& session) {
  session.add<WorkspaceMemory>();
  session.add<Recovery>(session.folder.empty() ? "" : session.folder / "recovery", session.wake);
  session.workspace.openers.push_back(
      {[](const std::filesystem::path& path) { return extension_of(path) == kWorkspaceExtension; },
       [&session](const std::filesystem::path& path, const OpenOptions&, const std::function<void()>&) {
         open_workspace(session, path);
       }});
}

std::unique_ptr<Dialog> make_save_workspace_dialog(Session& session, std::function<void()> then) {
  return std::make_unique<SaveWorkspaceDialog>(session, std::move(then));
}

}  // namespace tensorloupe::ui
