#include <algorithm>

#include "ui/commands.h"
#include "ui/dialogs/dialogs.h"
#include "ui/dialogs/file_browser.h"
#include "ui/dialogs/form.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

class ExportDialog final : public Form {
 public:
  explicit ExportDialog(Session& session)
      : Form("Export figure", 640), browser_(session, file_name_for(session.viewer.tensor().name(), ".png")) {}

  void draw(Session& session) override {
    const bool picked = browser_.draw_list(session, 9);
    field_label("Name");
    focus_next();
    browser_.draw_name_field();
    field_label("Size");
    text_field("Size", size_, "1600x1200", Font::number);
    tooltip("Width and height in pixels.");
    checkbox("The heatmap alone", bare_, "No title, axes or colour bar.");
    wrapped_text("The figure shows the whole view on white, whatever the zoom. Slice it first to export a part.",
                 colors().faint, Font::small);
    const auto confirm = [&] {
      if (browser_.enter_if_folder()) return false;
      if (!lower_case(browser_.name).ends_with(".png")) fail("End the name in .png.");
      if (!session.viewer.tensor()) fail("There is no tensor to export.");
      const PixelSize size = PixelSize::parse(size_);
      if (!browser_.confirm_replacing()) return false;
      export_figure(session, browser_.path(), size, bare_);
      return true;
    };
    draw_buttons(browser_.is_asking_to_replace() ? "Replace" : "Export", confirm, picked);
  }

 private:
  FileBrowser browser_;
  std::string size_ = "1600x1200";
  bool bare_ = false;
};

}  // namespace

std::unique_ptr<Dialog> make_export_dialog(Session& session) { return std::make_unique<ExportDialog>(session); }

}  // namespace tensorloupe::ui
