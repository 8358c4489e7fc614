#pragma once

#include "core/learn/lesson.h"

namespace tensorloupe {

// A screen, and what a teacher says and asks of it.
struct StepDraft {
  struct Ask {
    std::string title;
    std::string question;  // To begin with.
    std::string fact;      // Empty for a task, and for a question whose answer is given.
    std::optional<Index> at;
    bool is_task = false;
  };

  // Of a tensor that is too large for a lesson, it keeps a corner.
  explicit StepDraft(Setup screen);
  // Those that the app can answer or check here. Then one that the teacher answers.
  std::vector<Ask> possible_asks() const;

  Setup setup;
  bool has_values;  // Of the tensor, which some topics do not show.
  bool is_cut;
  std::string text;
  std::optional<Ask> ask;
  std::string answer;
  std::string explanation;
};

// At the end of the lesson in that file, or of a new one with that title. Returns the step's number. The file changes
// only if the lesson then opens.
int64_t add_step(const std::filesystem::path& path, const std::string& title, const StepDraft& draft,
                 TensorCache& cache);

}  // namespace tensorloupe
