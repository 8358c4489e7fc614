#include "core/learn/lesson_player.h"

#include "core/base/text.h"

namespace tensorloupe {

void LessonPlayer::start(std::shared_ptr<const Lesson> lesson) {
  stop();
  choices_before_ = diagram_.choices;
  lesson_ = std::move(lesson);
  answers_.assign(lesson_->steps.size(), std::nullopt);
  are_right_.assign(answers_.size(), false);
  step_ = 0;
  set_up();
}

void LessonPlayer::stop() {
  if (!lesson_) return;
  leave_document();
  lesson_.reset();
  diagram_.choices = choices_before_;
}

void LessonPlayer::update() {
  if (lesson_ && std::ranges::count(workspace_.documents(), document_) == 0) stop();
  diagram_.choices.conceals = is_active() && is_waiting_for_answer() && step().setup.choices.conceals;
  diagram_.choices.is_task = is_active() && is_waiting_for_answer() && step().setup.choices.is_task;
}

void LessonPlayer::leave_document() {
  // Once it is saved, it is the student's own.
  if (document_ && !document_->was_saved()) workspace_.close(document_);
  document_.reset();
}

void LessonPlayer::open_document(const Setup& setup) {
  leave_document();
  document_ =
      std::make_shared<Document>(TensorFile{"lesson", {{setup.name, setup.laid_out.whole}}}, "", lesson_->title);
  document_->mark_as_scratch();
  workspace_.add(document_);
  tensor_number_ = setup.tensor_number;
}

void LessonPlayer::set_up() {
  const Setup& setup = answers_[step_] ? step().question->revealed : step().setup;
  if (!document_ || document_->was_saved() || document_->roster() != 0 || tensor_number_ != setup.tensor_number)
    open_document(setup);
  const LaidOutTensor& wanted = setup.laid_out;
  if (document_->state(0).laid_out() != wanted) {
    const Document::Replacement replacement{
        .tensor = 0,
        .whole = wanted.whole,
        .reread = wanted.is_restrided ? std::optional(Reread{wanted.whole.dtype, wanted.whole.layout}) : std::nullopt,
        .view = wanted.view,
        .index_map = wanted.map};
    document_->replace({&replacement, 1}, fmt("Step {}", step_ + 1));
  }
  workspace_.select({document_, 0});
  panes_.catch_up();
  Viewer& viewer = panes_.focused().viewer;
  viewer.release_range();
  if (const AxisChoice usual = AxisChoice::usual(wanted.view.shape()); viewer.axes() != usual) viewer.set_axes(usual);
  viewer.selection() = setup.selected ? std::optional(Selection{*setup.selected, *setup.selected}) : std::nullopt;
  diagram_.choices = setup.choices;
  if (answers_[step_] && are_right_[step_] && step().question->task) diagram_.choices.typed.source = *answers_[step_];
}

std::string LessonPlayer::try_task() {
  const std::string source = diagram_.choices.typed.source;
  std::string objection = step().question->task->objection(source);
  if (objection.empty()) answer(source);
  return objection;
}

void LessonPlayer::answer(std::string text) {
  if (!is_waiting_for_answer()) return;
  are_right_[step_] = !text.empty() && step().question->accepts(text);
  answers_[step_] = std::move(text);
  set_up();
  diagram_.replay();
}

void LessonPlayer::advance() {
  if (is_waiting_for_answer()) return answer("");
  if (is_at_end()) return;
  ++step_;
  diagram_.forget_change();
  // A step that goes on to ask is only setting the scene.
  if (step().question) diagram_.rest();
  set_up();
}

void LessonPlayer::go_back() {
  if (answers_[step_]) {
    answers_[step_].reset();
    are_right_[step_] = false;
  } else if (step_ > 0) {
    --step_;
  }
  reset_step();
}

void LessonPlayer::reset_step() {
  // The way back is no change to be explained.
  diagram_.rest();
  set_up();
}

}  // namespace tensorloupe
