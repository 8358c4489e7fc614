#include "core/picture/still.h"
#include "ui/features/files/files.h"
#include "ui/state/commands.h"
#include "ui/state/export_form.h"

namespace tensorloupe::ui {
namespace {

void export_figure(Session& session, const std::filesystem::path& path, PixelSize size, bool bare) {
  const Viewer& viewer = session.viewer();
  const TensorState& state = viewer.tensor().state();
  StillRequest request{viewer.tensor().name() + state.view.text(), {}, viewer.plane(), viewer.display()};
  if (is_complex(state.shown.dtype)) request.title += fmt(" ({})", info(viewer.display().part).name);

  const DiffView& diff_view = session.diff_view();
  if (diff_view.is_active()) request.title += fmt("  ·  {}", diff_view.label_of(diff_view.subject()));
  if (viewer.has_fixed_coloring()) request.coloring = viewer.coloring();
  if (diff_view.subject() == DiffView::Side::difference) {
    request.coloring = diff_view.difference_coloring();
    if (request.coloring) request.coloring->colormap = &choose_colormap({.dark_background = false}, true);
  }
  session.jobs.start(
      "Exporting", [&session, shown = values_on_screen(session), request, path, size, bare]() mutable -> Jobs::Sequel {
        request.tensor = session.cache.open(shown);
        save_figure(request, size, bare, path);
        return announce_export(session, path);
      });
}

class FigureForm final : public ExportForm {
 public:
  explicit FigureForm(Session& session)
      : ExportForm(session, "Export figure", file_name_for(session.viewer().tensor().name(), ".png"), "1600x1200") {}

 private:
  void draw_options() override {
    checkbox("The heatmap alone", bare_, "No title, axes or colour bar.");
    wrapped_text("The figure shows the whole view on white, whatever the zoom. Slice it first to export a part.",
                 colors().faint, Font::small);
  }

  void check(const Session& session, const std::filesystem::path& path) const override {
    if (!lower_case(path.string()).ends_with(".png")) fail("End the name in .png.");
    if (!session.viewer().tensor()) fail("There is no tensor to export.");
  }

  void start(Session& session, const std::filesystem::path& path, PixelSize size) const override {
    export_figure(session, path, size, bare_);
  }

  bool bare_ = false;
};

}  // namespace

std::unique_ptr<Dialog> make_export_dialog(Session& session) { return std::make_unique<FigureForm>(session); }

}  // namespace tensorloupe::ui
