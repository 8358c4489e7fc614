#include "core/base/text.h"
#include "ui/features/learn/learn.h"
#include "ui/kit/frame_log.h"
#include "ui/kit/widgets.h"
#include "ui/state/open_form.h"

namespace tensorloupe::ui {
namespace {

class LessonsDialog final : public Dialog {
 public:
  LessonsDialog() : Dialog("Lessons", 660) {}

  void draw(Session& session) override {
    wrapped_text("Each takes a few minutes: you predict, and the app shows. Later ones build on earlier ones.",
                 colors().faint);
    int number = 0;
    const float room = ImGui::GetMainViewport()->WorkSize.y - dp(190);
    const float wanted = static_cast<float>(built_in_lessons().size()) * (dp(40) + ImGui::GetStyle().ItemSpacing.y);
    ImGui::BeginChild("lessons", {0, std::min(wanted, std::max(room, dp(90)))}, 0, ImGuiWindowFlags_NoBackground);
    for (const BuiltInLesson& lesson : built_in_lessons()) {
      const ListRow row = list_row(++number, dp(40), false);
      log_item(lesson.name);
      draw_text({row.min.x + dp(24), row.middle()}, {1, 0.5F}, std::to_string(number), colors().accent, Font::title);
      draw_text(row.min + dp(38, 2), {}, lesson.title, colors().text, Font::strong);
      draw_text(row.min + dp(38, 22), {}, cut_off(lesson.summary, row.max.x - row.min.x - dp(38), Font::small),
                colors().faint, Font::small);
      if (!row.clicked) continue;
      start_lesson(session, lesson.name);
      finished = true;
    }
    ImGui::EndChild();
    ImGui::Dummy(dp(0, 4));
    if (button("Close", "Close this.", "Escape", Emphasis::plain, dp(100))) finished = true;
    ImGui::SameLine();
    if (button("Open a lesson file…", "One that a teacher wrote."))
      session.requests.dialog = make_open_dialog(
          session, "Open a lesson", "A JSON file, such as Learn > Add to a lesson writes.", Opens::file,
          [&session](const std::filesystem::path& path) { start_lesson(session, path.string()); });
  }
};

}  // namespace

std::unique_ptr<Dialog> make_lessons_dialog() { return std::make_unique<LessonsDialog>(); }

}  // namespace tensorloupe::ui
