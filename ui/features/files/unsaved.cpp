#include "ui/features/files/files.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {
namespace {

class UnsavedDialog final : public Dialog {
 public:
  UnsavedDialog(std::shared_ptr<Document> document, std::function<void(bool)> proceed)
      : Dialog("Save your edits?", 460), document_(std::move(document)), proceed_(std::move(proceed)) {}

  void draw(Session& session) override {
    const bool has_edits = document_->is_modified();
    wrapped_text(fmt("{} has {}.", printable(document_->title()),
                     has_edits ? "edits that are not saved" : "notes, which only a workspace keeps"),
                 colors().text);
    ImGui::Dummy(dp(0, 6));
    const bool discard = button("Discard", "Lose them.", {}, Emphasis::plain, dp(100));
    ImGui::SameLine(0, ImGui::GetContentRegionAvail().x - dp(300) - ImGui::GetStyle().ItemSpacing.x);
    const bool cancel = button("Cancel", "Keep working.", "Escape", Emphasis::plain, dp(100));
    ImGui::SameLine();
    const std::string tip = has_edits && document_->can_save_in_place()
                                ? "Write them to " + printable(document_->path().string())
                                : "Choose a file.";
    const bool save = button("Save", tip, "Enter", Emphasis::primary, dp(100)) ||
                      (!ImGui::IsWindowAppearing() && ImGui::IsKeyPressed(ImGuiKey_Enter, false));
    finished = discard || cancel || save;
    if (discard) proceed_(false);
    if (!save) return;
    const auto then = [proceed = proceed_] { proceed(true); };
    has_edits ? save_document(session, document_, then)
              : void(session.requests.dialog = make_save_workspace_dialog(session, then));
  }

 private:
  std::shared_ptr<Document> document_;
  std::function<void(bool)> proceed_;
};

}  // namespace

std::unique_ptr<Dialog> make_unsaved_dialog(std::shared_ptr<Document> document, std::function<void(bool)> proceed) {
  return std::make_unique<UnsavedDialog>(std::move(document), std::move(proceed));
}

}  // namespace tensorloupe::ui
