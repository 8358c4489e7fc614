#include "core/diagram/diagram.h"
#include "core/learn/diagram_view.h"
#include "ui/features/learn/learn.h"
#include "ui/state/export_form.h"

namespace tensorloupe::ui {
namespace {

class DiagramForm final : public ExportForm {
 public:
  explicit DiagramForm(Session& session)
      : ExportForm(session, "Export diagram", file_name_for(session.get<DiagramView>().scene().name, ".svg"),
                   "1920x1080"),
        scene_(session.get<DiagramView>().scene()) {
    // The automatic colours suit the theme's background, and the diagram's is white.
    const Viewer& viewer = session.viewer();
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
      return announce_export(session, path);
    });
  }

  Scene scene_;
};

}  // namespace

std::unique_ptr<Dialog> make_export_diagram_dialog(Session& session) { return std::make_unique<DiagramForm>(session); }

}  // namespace tensorloupe::ui
