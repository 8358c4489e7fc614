#include "ui/state/open_form.h"

#include "core/base/remote_files.h"
#include "core/formats/hub_cache.h"
#include "ui/kit/widgets.h"
#include "ui/state/file_browser.h"
#include "ui/state/form.h"

namespace tensorloupe::ui {
namespace {

class OpenDialog final : public Form {
 public:
  OpenDialog(Session& session, const char* heading, const char* hint, Opens what,
             std::function<void(const std::filesystem::path&)> open)
      : Form(heading, 640), browser_(session, ""), hint_(hint), what_(what), open_(std::move(open)) {}

  void draw(Session& session) override {
    const bool picked = browser_.draw_list(session, 15);
    field_label("Name");
    focus_next();
    browser_.draw_name_field();
    wrapped_text(hint_, colors().faint, Font::small);
    draw_buttons(
        browser_.name.empty() && what_ != Opens::file ? "Open folder" : "Open", [&] { return open(); }, picked);
  }

 private:
  bool open() {
    if (browser_.enter_if_folder()) return false;
    std::filesystem::path path = browser_.path();
    if (std::error_code ignored;
        !std::filesystem::exists(path, ignored) && (what_ != Opens::model || !is_address(path))) {
      if (what_ != Opens::model || !is_cached_model(browser_.name))
        fail("There is no file {}.", in_quotes(path.string()));
      path = browser_.name;
    }
    open_(what_ != Opens::folder || std::filesystem::is_directory(path) ? path : path.parent_path());
    return true;
  }

  FileBrowser browser_;
  const char* hint_;
  Opens what_;
  std::function<void(const std::filesystem::path&)> open_;
};

}  // namespace

std::unique_ptr<Dialog> make_open_dialog(Session& session, const char* title, const char* hint, Opens what,
                                         std::function<void(const std::filesystem::path&)> open) {
  return std::make_unique<OpenDialog>(session, title, hint, what, std::move(open));
}

}  // namespace tensorloupe::ui
