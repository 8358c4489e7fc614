#include "core/base/text.h"
#include "core/diagram/diagram.h"
#include "ui/dialogs/dialogs.h"
#include "ui/dialogs/file_browser.h"
#include "ui/dialogs/form.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

class ExportDiagramDialog final : public Form {
 public:
  explicit ExportDiagramDialog(Session& session)
      : Form("Export diagram", 640),
        scene_(session.blackboard.scene()),
        browser_(session, file_name_for(scene_.name, ".svg")) {
    // The automatic colours suit the theme's background, and the diagram's is white.
    const Viewer& viewer = session.viewer;
    if (viewer.display().colormap == nullptr && viewer.hold() == Viewer::Hold::none) scene_.coloring.reset();
  }

  void draw(Session& session) override {
    const bool picked = browser_.draw_list(session, 9);
    field_label("Name");
    focus_next();
    browser_.draw_name_field();
    field_label("Size");
    text_field("Size", size_, "1920x1080", Font::number);
    tooltip("Width and height in pixels. An SVG takes only their ratio.");
    wrapped_text("End the name in .svg or .png. The diagram is drawn on white, with the selection marked.",
                 colors().faint, Font::small);
    draw_buttons(browser_.is_asking_to_replace() ? "Replace" : "Export", [&] { return confirm(session); }, picked);
  }

 private:
  bool confirm(Session& session) {
    if (browser_.enter_if_folder()) return false;
    check_drawing_path(browser_.path());
    const PixelSize size = PixelSize::parse(size_);
    if (!browser_.confirm_replacing()) return false;
    session.jobs.start("Exporting", [&session, scene = scene_, size, path = browser_.path()]() -> Jobs::Sequel {
      export_diagram(scene, session.cache, size, path);
      return [&session, path] { session.jobs.notify("Exported " + printable(path.string())); };
    });
    return true;
  }

  Scene scene_;
  FileBrowser browser_;
  std::string size_ = "1920x1080";
};

}  // namespace

std::unique_ptr<Dialog> make_export_diagram_dialog(Session& session) {
  return std::make_unique<ExportDiagramDialog>(session);
}

}  // namespace tensorloupe::ui
