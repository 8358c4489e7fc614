#include "core/learn/lesson.h"

#include <nlohmann/json.hpp>

#include "core/base/embedded.h"
#include "core/base/names.h"
#include "core/base/progress.h"
#include "core/base/system.h"
#include "core/document/json_fields.h"
#include "core/learn/lesson_setup.h"

namespace tensorloupe {
namespace {

constexpr size_t kMostSteps = 100;
constexpr size_t kMostChoices = 8;
constexpr size_t kLongestText = 4000;

// "(4, 1)", "4 1" and "4x1" are one answer, and so are "12.5%" and "12.50".
std::vector<std::string> words_of(std::string_view answer) {
  std::string spaced;
  const std::string lower = lower_case(answer);
  for (std::string_view rest = lower; !rest.empty();) {
    const char32_t character = pop_character(rest);
    const bool is_times = character == U'×' || (character == 'x' && !spaced.empty() &&
                                                std::isdigit(static_cast<unsigned char>(spaced.back())) != 0);
    const bool separates = is_times || std::u32string_view(U",;()[]%\t").find(character) != std::u32string_view::npos;
    append_character(spaced, separates ? U' ' : character == U'−' ? U'-' : character);
  }
  std::vector<std::string> words;
  for (std::string_view rest = trimmed(spaced); !rest.empty();
       rest = trimmed(rest.substr(std::min(rest.find(' '), rest.size())))) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    const std::optional<double> number = parse_real(word);
    // Adding 0 turns −0 into 0.
    words.push_back(number && std::abs(*number) < 0x1p53 ? fmt("{:.17g}", *number + 0.0) : std::string(word));
  }
  return words;
}

std::string prose(const Json& object, const char* key) {
  const std::string& text = string_field(object, key);
  if (trimmed(text).empty()) fail("\"{}\" is empty", key);
  if (text.size() > kLongestText) fail("\"{}\" is longer than {}", key, counted(kLongestText, "byte"));
  return text;
}

void settle_answer(Lesson::Question& question, const Json& spec, TensorCache& cache) {
  question.is_computed = spec.contains("fact");
  if (!question.is_computed && spec.contains("at")) fail(R"("at" goes with a "fact")");
  question.answer =
      !question.is_computed
          ? scalar_text(field(spec, "answer"))
          : fact_about(question.revealed, string_field(spec, "fact"),
                       spec.contains("at") ? std::optional(integers_field(spec, "at")) : std::nullopt, cache);
  if (spec.contains("answer") && !question.accepts(scalar_text(spec["answer"])))
    fail("the answer is given as {}, but it is {}", in_quotes(scalar_text(spec["answer"])), in_quotes(question.answer));
  if (!spec.contains("choices")) return;
  const Json& choices = spec["choices"];
  if (!choices.is_array() || choices.size() < 2 || choices.size() > kMostChoices)
    fail(R"("choices" must be a list of 2 to {})", kMostChoices);
  for (const Json& choice : choices) question.choices.push_back(scalar_text(choice));
  const auto is_right = [&](const std::string& choice) { return question.accepts(choice); };
  if (std::ranges::count_if(question.choices, is_right) != 1)
    fail("exactly one choice must be the answer, {}", in_quotes(question.answer));
  question.answer = *std::ranges::find_if(question.choices, is_right);
}

void settle_task(Lesson::Step& step, const Json& asked) {
  check_keys(asked, {"text", "then", "task", "explanation"});
  Lesson::Question& question = *step.question;
  DiagramChoices& choices = step.setup.choices;
  if (!choices.is_typed || choices.topic != Topic::access || !asked.value("then", Json::object()).contains("index"))
    fail(R"(a task needs an "index" on show in the topic "access", and one that solves it in "then")");
  const Json& spec = asked["task"];
  check_keys(spec, {"wavefronts", "sectors", "bytes", "keep"});
  const auto limit = [&](const char* key) {
    return spec.contains(key) ? std::optional(count_field(spec, key)) : std::nullopt;
  };
  IndexTask task{choices.typed, step.setup.backing(), {}, limit("wavefronts"), limit("sectors"), limit("bytes")};
  if (spec.contains("keep")) string_field(spec, "keep");
  JsonFields::reading(spec).choice("keep", task.keeps, {"elements", "rows", "cells"});
  question.answer = question.revealed.choices.typed.source;
  if (const std::string why = task.objection(question.answer); !why.empty())
    fail(R"(the index in "then" does not solve the task. {})", why);
  if (task.objection(choices.typed.source).empty()) fail("the index on show solves the task already");
  question.task = std::move(task);
  question.is_computed = true;
  choices.is_task = true;
}

Lesson::Step read_step(const Json& spec, const Setup& before, TensorCache& cache) {
  check_keys(spec, {"text", "show", "question"});
  Lesson::Step step{prose(spec, "text"), changed_setup(before, spec.value("show", Json::object()), cache)};
  if (!spec.contains("question")) return step;
  in_context("question", [&] {
    const Json& asked = spec["question"];
    check_keys(asked, {"text", "then", "hide", "fact", "at", "choices", "answer", "explanation", "task"});
    step.question = {.text = prose(asked, "text"),
                     .explanation = asked.contains("explanation") ? prose(asked, "explanation") : "",
                     .revealed = asked.contains("then") ? changed_setup(step.setup, asked["then"], cache) : step.setup};
    if (asked.contains("task")) return settle_task(step, asked);
    settle_answer(*step.question, asked, cache);
    step.setup.choices.conceals = asked.contains("hide") ? flag_field(asked, "hide") : !asked.contains("then");
  });
  return step;
}

}  // namespace

bool Lesson::Question::accepts(std::string_view given) const {
  std::string plain(given);
  if (task) return task->objection(plain).empty();
  // Against one large number, a comma separates thousands.
  if (parse_integer(answer).value_or(0) >= 1000) std::erase(plain, ',');
  return words_of(plain) == words_of(answer);
}

Lesson read_lesson(std::string_view json, TensorCache& cache) {
  const Json root = parse_json(json, Comments::allowed);
  if (!root.is_object() || !root.contains(kLessonVersionKey))
    fail("this is not a lesson: it has no \"{}\"", kLessonVersionKey);
  if (const int64_t version = count_field(root, kLessonVersionKey); version < 1 || version > kLessonVersion)
    fail("it is a lesson of version {}, and this Tensorloupe reads versions 1 to {}", version, kLessonVersion);
  check_keys(root, {kLessonVersionKey, "title", "summary", "steps"});
  Lesson lesson{prose(root, "title"), root.contains("summary") ? prose(root, "summary") : ""};
  const Json& steps = field(root, "steps");
  if (!steps.is_array() || steps.empty() || steps.size() > kMostSteps)
    fail(R"("steps" must be a list of 1 to {})", kMostSteps);
  Setup setup{.choices = {.tint = Tint::row, .compares_initializers = false}};
  for (const Json& spec : steps) {
    report_progress(std::ssize(lesson.steps), std::ssize(steps));
    const ProgressScope scope(std::ssize(lesson.steps), 1, std::ssize(steps));
    lesson.steps.push_back(
        in_context(fmt("step {}", lesson.steps.size() + 1), [&] { return read_step(spec, setup, cache); }));
    const Lesson::Step& step = lesson.steps.back();
    setup = step.question ? step.question->revealed : step.setup;
  }
  return lesson;
}

std::span<const BuiltInLesson> built_in_lessons() {
  static const std::vector<BuiltInLesson> lessons = [] {
    std::vector<BuiltInLesson> all;
    for (const Json& entry : parse_json(embedded::lessons())) {
      const Json& lesson = field(entry, "lesson");
      all.push_back({string_field(entry, "name"), prose(lesson, "title"), prose(lesson, "summary"), dump_json(lesson)});
    }
    return all;
  }();
  return lessons;
}

Lesson load_lesson(const std::string& name_or_path, TensorCache& cache) {
  const auto built_in = std::ranges::find(built_in_lessons(), name_or_path, &BuiltInLesson::name);
  if (built_in != built_in_lessons().end()) return read_lesson(built_in->json, cache);
  std::error_code ignored;
  if (!std::filesystem::exists(name_or_path, ignored))
    fail("{} is neither a file nor one of the lessons: {}", in_quotes(name_or_path), list_names(built_in_lessons()));
  return in_context(printable(name_or_path), [&] { return read_lesson(lesson_file_text(name_or_path), cache); });
}

std::string lesson_file_text(const std::filesystem::path& path) {
  const InputFile file(path);
  if (file.size() > kLargestLesson)
    fail("a lesson has {} at most, not {}", short_bytes(kLargestLesson), short_bytes(file.size()));
  return file.read_text(0, file.size());
}

}  // namespace tensorloupe
