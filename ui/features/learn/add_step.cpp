#include "core/learn/lesson_writer.h"
#include "ui/features/learn/learn.h"
#include "ui/kit/widgets.h"
#include "ui/state/file_browser.h"
#include "ui/state/form.h"

namespace tensorloupe::ui {
namespace {

Setup screen_of(const Session& session) {
  const Viewer& viewer = session.viewer();
  Setup setup{.name = viewer.tensor().name(),
              .laid_out = viewer.tensor().state().laid_out(),
              .choices = session.get<DiagramView>().choices};
  if (viewer.selection()) setup.selected = viewer.selection()->first;
  if (session.preferences.tab != kMemoryTab) setup.choices = {};
  return setup;
}

class AddStepForm final : public Form {
 public:
  explicit AddStepForm(Session& session)
      : Form("Add to a lesson", 640),
        browser_(session, "my-lesson.json", FileBrowser::For::writing),
        draft_(screen_of(session)),
        asks_(draft_.possible_asks()) {
    if (const std::filesystem::path& last = session.get<OwnLesson>().path; !last.empty()) browser_.go_to(last);
  }

  void draw(Session& session) override {
    browser_.draw_list(session, 4);
    field_label("Lesson");
    browser_.draw_name_field();
    std::error_code ignored;
    if (!std::filesystem::exists(browser_.path(), ignored)) {
      field_label("Title");
      text_field("Title", title_, "Of this new lesson", Font::label);
    }
    field_label("Text");
    focus_next();
    text_field("Step text", draft_.text, "What the student reads beside this screen", Font::label);
    draw_question();
    if (draft_.is_cut) {
      wrapped_text(
          fmt("The tensor is too large for a lesson, so the step has its first {} elements, with the same strides.",
              shape_text(draft_.setup.laid_out.view.shape())),
          colors().warning, Font::small);
    }
    if (draft_.has_values)
      wrapped_text("The lesson holds the tensor's values, and shows them in the memory panel.", colors().faint,
                   Font::small);
    draw_buttons("Add", [&] { return confirm(session); });
  }

 private:
  void draw_question() {
    std::vector<Option> options{{"Nothing"}};
    for (const StepDraft::Ask& ask : asks_) options.push_back({ask.title, ask.question});
    field_label("Ask for");
    if (dropdown("Ask for", options, chosen_,
                 "The app works the answer out, and hides it until the student has tried."))
      draft_.ask = chosen_ > 0 ? std::optional(asks_[chosen_ - 1]) : std::nullopt;
    if (!draft_.ask) return;
    field_label("Question");
    text_field("Question", draft_.ask->question, "", Font::label);
    if (draft_.ask->fact.empty() && !draft_.ask->is_task) {
      field_label("Answer");
      text_field("Answer", draft_.answer, "", Font::label);
    }
    field_label("Explanation");
    text_field("Explanation", draft_.explanation, "Shown after the answer; may be empty", Font::label);
  }

  bool confirm(Session& session) {
    if (browser_.enter_if_folder()) return false;
    if (trimmed(draft_.text).empty()) fail("write a few words for the student first");
    if (draft_.ask && trimmed(draft_.ask->question).empty()) fail("write the question first");
    const std::filesystem::path path = browser_.path();
    // Here and not in a job, so that a refusal leaves the teacher's words in their fields.
    const int64_t step = add_step(path, trimmed(title_).empty() ? path.stem().string() : title_, draft_, session.cache);
    session.get<OwnLesson>().path = path;
    session.jobs.notify(
        fmt("Added step {} to {}. Learn > Lessons opens it.", step, printable(path.filename().string())));
    return true;
  }

  FileBrowser browser_;
  StepDraft draft_;
  std::vector<StepDraft::Ask> asks_;
  std::string title_;
  int chosen_ = 0;
};

}  // namespace

std::unique_ptr<Dialog> make_add_step_dialog(Session& session) { return std::make_unique<AddStepForm>(session); }

}  // namespace tensorloupe::ui
