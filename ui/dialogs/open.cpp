#include <array>

#include "core/formats/hub_cache.h"
#include "ui/debug_commands.h"
#include "ui/dialogs/dialogs.h"
#include "ui/dialogs/file_browser.h"
#include "ui/dialogs/form.h"
#include "ui/kit/widgets.h"
#include "ui/learn_commands.h"

namespace tensorloupe::ui {
namespace {

struct Wording {
  const char* title;
  const char* hint;
};
constexpr const char* kAnyModel =
    "With no name, this folder opens as one model. OWNER/MODEL opens one from the Hugging Face cache.";
constexpr auto kWordings = std::to_array<Wording>({
    {"Open", kAnyModel},
    {"Open raw data", "Any file, whatever its format. You say next what its bytes hold."},
    {"Compare with", kAnyModel},
    {"Open checkpoints", "Go to the folder that holds them. Their names must differ only in their numbers."},
    {"Open a lesson", "A JSON file. The manual's page on writing lessons has the format."},
});

class OpenDialog final : public Form {
 public:
  OpenDialog(Session& session, OpenFor purpose)
      : Form(kWordings.at(static_cast<size_t>(purpose)).title, 640), browser_(session, ""), purpose_(purpose) {}

  void draw(Session& session) override {
    const bool picked = browser_.draw_list(session, 15);
    field_label("Name");
    focus_next();
    browser_.draw_name_field();
    wrapped_text(kWordings.at(static_cast<size_t>(purpose_)).hint, colors().faint, Font::small);
    draw_buttons(
        browser_.name.empty() && purpose_ != OpenFor::raw_data && purpose_ != OpenFor::lesson ? "Open folder" : "Open",
        [&] { return open(session); }, picked);
  }

 private:
  bool open(Session& session) {
    if (browser_.enter_if_folder()) return false;
    std::filesystem::path path = browser_.path();
    if (!std::filesystem::exists(path)) {
      const bool takes_models = purpose_ == OpenFor::looking || purpose_ == OpenFor::comparing;
      if (!takes_models || !is_cached_model(browser_.name)) fail("There is no file {}.", in_quotes(path.string()));
      path = browser_.name;
    }
    switch (purpose_) {
      case OpenFor::looking:
        session.workspace.open(path);
        break;
      case OpenFor::raw_data:
        session.next_dialog = make_raw_dialog(session, path, "");
        break;
      case OpenFor::comparing:
        compare_with_file(session, path);
        break;
      case OpenFor::lesson:
        start_lesson(session, path.string());
        break;
      case OpenFor::checkpoints:
        open_checkpoints(session, std::filesystem::is_directory(path) ? path : path.parent_path(), {}, {});
    }
    return true;
  }

  FileBrowser browser_;
  OpenFor purpose_;
};

}  // namespace

std::unique_ptr<Dialog> make_open_dialog(Session& session, OpenFor purpose) {
  return std::make_unique<OpenDialog>(session, purpose);
}

}  // namespace tensorloupe::ui
