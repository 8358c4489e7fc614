#pragma once

#include <memory>

#include "core/learn/diagram_view.h"
#include "core/learn/lesson.h"
#include "core/viewing/panes.h"

namespace tensorloupe {

// Takes a student through a lesson, in a document of its own.
class LessonPlayer {
 public:
  LessonPlayer(Workspace& workspace, Panes& panes, DiagramView& diagram)
      : workspace_(workspace), panes_(panes), diagram_(diagram) {}

  void start(std::shared_ptr<const Lesson> lesson);
  void stop();
  // Once a frame. Closing the lesson's document ends the lesson; showing another only pauses it.
  void update();
  bool is_active() const { return document_ && workspace_.current().document == document_; }

  const Lesson& lesson() const { return *lesson_; }
  size_t step_number() const { return step_; }
  const Lesson::Step& step() const { return lesson_->steps[step_]; }
  bool is_waiting_for_answer() const { return step().question && !answers_[step_]; }
  bool is_at_end() const { return step_ + 1 == lesson_->steps.size() && !is_waiting_for_answer(); }

  // Empty text reveals the answer without a guess.
  void answer(std::string text);
  bool is_right(size_t step) const { return are_right_[step]; }
  // With the index in the memory panel. Returns why it is no answer yet, if it is none.
  std::string try_task();
  const std::optional<std::string>& answer_to(size_t step) const { return answers_[step]; }

  // Reveals the answer, or else goes to the next step.
  void advance();
  // Hides the answer again, or else goes to the step before.
  void go_back();
  // Undoes whatever the student has changed.
  void reset_step();

 private:
  void set_up();
  void leave_document();
  void open_document(const Setup& setup);

  Workspace& workspace_;
  Panes& panes_;
  DiagramView& diagram_;
  std::shared_ptr<const Lesson> lesson_;
  std::shared_ptr<Document> document_;
  int tensor_number_ = 0;
  size_t step_ = 0;
  std::vector<std::optional<std::string>> answers_;
  std::vector<bool> are_right_;
  DiagramChoices choices_before_;
};

}  // namespace tensorloupe
