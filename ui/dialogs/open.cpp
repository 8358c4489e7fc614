#include "core/formats/hub_cache.h"
#include "ui/dialogs/dialogs.h"
#include "ui/dialogs/file_browser.h"
#include "ui/dialogs/form.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

class OpenDialog final : public Form {
 public:
  OpenDialog(const Session& session, bool raw)
      : Form(raw ? "Open raw data" : "Open", 640), browser_(session, ""), raw_(raw) {}

  void draw(Session& session) override {
    const bool picked = browser_.draw_list(15);
    field_label("Name");
    focus_next();
    browser_.draw_name_field();
    wrapped_text(
        raw_ ? "Any file, whatever its format. You say next what its bytes hold."
             : "With no name, this folder opens as one model. OWNER/MODEL opens one from the Hugging Face cache.",
        colors().faint, Font::small);
    const auto open = [&] {
      if (browser_.enter_if_folder()) return false;
      if (!raw_ && !std::filesystem::exists(browser_.path()) && is_cached_model(browser_.name)) {
        session.workspace.open(browser_.name);
        return true;
      }
      if (!std::filesystem::exists(browser_.path())) fail("There is no file {}.", in_quotes(browser_.path().string()));
      if (raw_) {
        session.next_dialog = make_raw_dialog(session, browser_.path(), "");
      } else {
        session.workspace.open(browser_.path());
      }
      return true;
    };
    draw_buttons(browser_.name.empty() && !raw_ ? "Open folder" : "Open", open, picked);
  }

 private:
  FileBrowser browser_;
  bool raw_;
};

}  // namespace

std::unique_ptr<Dialog> make_open_dialog(const Session& session, bool raw) {
  return std::make_unique<OpenDialog>(session, raw);
}

}  // namespace tensorloupe::ui
