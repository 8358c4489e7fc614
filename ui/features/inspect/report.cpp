#include "core/analysis/report/page.h"
#include "core/analysis/report/reports.h"
#include "ui/features/inspect/inspect.h"
#include "ui/state/commands.h"
#include "ui/state/export_form.h"

namespace tensorloupe::ui {
namespace {

using WritePage = std::function<void(const std::filesystem::path&)>;

class ReportForm final : public ExportForm {
 public:
  ReportForm(Session& session, const char* name, WritePage write)
      : ExportForm(session, "Export report", name, nullptr), write_(std::move(write)) {}

 private:
  void draw_options() override {
    wrapped_text("One file with the answer, the groups and their heatmaps, for any browser.", colors().faint,
                 Font::small);
  }

  void check(const Session& /*session*/, const std::filesystem::path& path) const override { check_page_name(path); }

  void start(Session& session, const std::filesystem::path& path, PixelSize /*size*/) const override {
    session.jobs.start("Exporting", [&session, write = write_, path]() -> Jobs::Sequel {
      write(path);
      return announce_export(session, path);
    });
  }

  WritePage write_;
};

bool reports_comparison(const Session& session) { return activity_of(session) == Activity::comparing; }

}  // namespace

bool has_report(const Session& session) {
  if (reports_comparison(session)) return session.get<Comparison>().current_report() != nullptr;
  return has_document(session) && session.get<DocumentChecks>().is_current(*document(session));
}

std::unique_ptr<Dialog> make_report_dialog(Session& session) {
  if (reports_comparison(session)) {
    const Comparison& comparison = session.get<Comparison>();
    return std::make_unique<ReportForm>(
        session, "diff.html",
        [&cache = session.cache, a = comparison.document(0)->file(), b = comparison.document(1)->file(),
         report = comparison.current_report()](const std::filesystem::path& path) {
          save_diff_page(a, b, *report, cache, path);
        });
  }
  const CheckedFile checked{document(session)->file(),
                            session.get<DocumentChecks>().result_for(*document(session))->report};
  return std::make_unique<ReportForm>(session, "check.html",
                                      [&cache = session.cache, checked](const std::filesystem::path& path) {
                                        save_check_page(std::span(&checked, 1), cache, path);
                                      });
}

}  // namespace tensorloupe::ui
