#include "core/base/text.h"
#include "core/diagram/diagram.h"
#include "ui/commands.h"
#include "ui/dialogs/dialogs.h"
#include "ui/dialogs/file_browser.h"
#include "ui/dialogs/form.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

class ExportForm : public Form {
 public:
  ExportForm(Session& session, const char* heading, const std::string& name, const char* usual_size)
      : Form(heading, 640),
        browser_(session, name, FileBrowser::For::writing),
        usual_size_(usual_size),
        size_(usual_size) {}

  void draw(Session& session) final {
    const bool picked = browser_.draw_list(session, 9);
    field_label("Name");
    focus_next();
    browser_.draw_name_field();
    field_label("Size");
    text_field("Size", size_, usual_size_, Font::number);
    tooltip("Width and height in pixels.");
    draw_options();
    draw_buttons(browser_.is_asking_to_replace() ? "Replace" : "Export", [&] { return confirm(session); }, picked);
  }

 private:
  virtual void draw_options() = 0;
  virtual void check(const Session& session, const std::filesystem::path& path) const = 0;
  virtual void start(Session& session, const std::filesystem::path& path, PixelSize size) const = 0;

  bool confirm(Session& session) {
    if (browser_.enter_if_folder()) return false;
    check(session, browser_.path());
    const PixelSize size = PixelSize::parse(size_);
    if (!browser_.confirm_replacing()) return false;
    start(session, browser_.path(), size);
    return true;
  }

  FileBrowser browser_;
  const char* usual_size_;
  std::string size_;
};

class FigureForm final : public ExportForm {
 public:
  explicit FigureForm(Session& session)
      : ExportForm(session, "Export figure", file_name_for(session.viewer.tensor().name(), ".png"), "1600x1200") {}

 private:
  void draw_options() override {
    checkbox("The heatmap alone", bare_, "No title, axes or colour bar.");
    wrapped_text("The figure shows the whole view on white, whatever the zoom. Slice it first to export a part.",
                 colors().faint, Font::small);
  }

  void check(const Session& session, const std::filesystem::path& path) const override {
    if (!lower_case(path.string()).ends_with(".png")) fail("End the name in .png.");
    if (!session.viewer.tensor()) fail("There is no tensor to export.");
  }

  void start(Session& session, const std::filesystem::path& path, PixelSize size) const override {
    export_figure(session, path, size, bare_);
  }

  bool bare_ = false;
};

class DiagramForm final : public ExportForm {
 public:
  explicit DiagramForm(Session& session)
      : ExportForm(session, "Export diagram", file_name_for(session.diagram.scene().name, ".svg"), "1920x1080"),
        scene_(session.diagram.scene()) {
    // The automatic colours suit the theme's background, and the diagram's is white.
    const Viewer& viewer = session.viewer;
    if (viewer.display().colormap == nullptr && viewer.hold() == Viewer::Hold::none) scene_.coloring.reset();
  }

 private:
  void draw_options() override {
    wrapped_text(
        "End the name in .svg or .png; an SVG takes only the ratio of the size. The diagram is drawn on white, with "
        "the selection marked.",
        colors().faint, Font::small);
  }

  void check(const Session& /*session*/, const std::filesystem::path& path) const override { check_drawing_path(path); }

  void start(Session& session, const std::filesystem::path& path, PixelSize size) const override {
    session.jobs.start("Exporting", [&session, scene = scene_, size, path]() -> Jobs::Sequel {
      export_diagram(scene, session.cache, size, path);
      return [&session, path] { session.jobs.notify("Exported " + printable(path.string())); };
    });
  }

  Scene scene_;
};

}  // namespace

std::unique_ptr<Dialog> make_export_dialog(Session& session) { return std::make_unique<FigureForm>(session); }
std::unique_ptr<Dialog> make_export_diagram_dialog(Session& session) { return std::make_unique<DiagramForm>(session); }

}  // namespace tensorloupe::ui
