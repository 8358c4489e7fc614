#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/learn/task.h"
#include "core/memory/choices.h"
#include "core/memory/laid_out_tensor.h"

// The file format is in docs/lessons.md.
namespace tensorloupe {

class TensorCache;

// How the app is set up at one moment of a lesson.
struct Setup {
  Backing backing() const;

  std::string name;
  int tensor_number = 0;  // Counts the tensors that the lesson has made.
  LaidOutTensor laid_out;
  DiagramChoices choices;
  std::optional<Index> selected;
};

struct Lesson {
  struct Question {
    bool accepts(std::string_view given) const;

    std::string text;
    std::vector<std::string> choices;  // Empty if the answer is typed.
    std::string answer;
    bool is_computed = false;
    std::optional<IndexTask> task;  // Then any index that it accepts is right, and `answer` is one.
    std::string explanation;
    Setup revealed;
  };

  struct Step {
    std::string text;
    Setup setup;
    std::optional<Question> question;
  };

  std::string title;
  std::string summary;
  std::vector<Step> steps;
};

// Makes every tensor and works out every answer, so that a lesson that opens also plays to its end.
Lesson read_lesson(std::string_view json, TensorCache& cache);

struct BuiltInLesson {
  std::string name;
  std::string title;
  std::string summary;
  std::string json;
};
std::span<const BuiltInLesson> built_in_lessons();

// A built-in one by its name, or else a file.
Lesson load_lesson(const std::string& name_or_path, TensorCache& cache);

// What the core says of a setup, such as its strides. `at` is an index, or one address, for the facts that need it.
std::string fact_about(const Setup& setup, std::string_view fact, const std::optional<Index>& at, TensorCache& cache);

}  // namespace tensorloupe
