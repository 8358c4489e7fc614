#include <nlohmann/json.hpp>

#include "app/commands/commands.h"
#include "app/console.h"
#include "core/base/text.h"
#include "core/formats/json/fields.h"
#include "core/learn/lesson.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe::app {
namespace {

struct LessonsArguments : DeviceOptions, ReportOptions {
  void declare(Command& command) {
    command.add("LESSON", &path, "A name or a file").such_as(names_in(built_in_lessons()));
    declare_device(command);
    declare_json(command);
  }

  std::string path;
};

void list_lessons(bool as_json) {
  std::vector<std::vector<std::string>> rows{{"name", "title"}};
  Json lessons = Json::array();
  for (const BuiltInLesson& lesson : built_in_lessons()) {
    rows.push_back({lesson.name, lesson.title});
    lessons.push_back({{"name", lesson.name}, {"title", lesson.title}});
  }
  if (as_json) return print(dump_json({{"lessons", lessons}}) + "\n");
  print_table(rows, rows.front().size());
}

void run_lessons(const LessonsArguments& arguments) {
  if (arguments.path.empty()) return list_lessons(arguments.json);
  TensorCache cache(arguments.chosen_device());
  const Lesson lesson = load_lesson(arguments.path, cache);
  std::string text = fmt("{}: {}\n", printable(lesson.title), counted(std::ssize(lesson.steps), "step"));
  Json questions = Json::array();
  for (size_t step = 0; step < lesson.steps.size(); ++step) {
    const std::optional<Lesson::Question>& question = lesson.steps[step].question;
    if (!question) continue;
    std::string answer = question->answer;
    std::ranges::replace(answer, '\n', ' ');
    text += fmt("{:>3}. {}\n     {}{}\n", step + 1, printable(question->text), printable(answer),
                question->is_computed ? "" : " (as given; not checked)");
    questions.push_back({{"step", step + 1},
                         {"text", question->text},
                         {"answer", question->answer},
                         {"computed", question->is_computed}});
  }
  print(arguments.json ? dump_json({{"title", lesson.title}, {"questions", questions}}) + "\n" : text);
}

}  // namespace

Command lessons_command() {
  return command_of({"lessons",
                     "List the lessons, or check one and print its answers",
                     {{"List them", ""}, {"One lesson's answers", "coalescing"}}},
                    run_lessons);
}

}  // namespace tensorloupe::app
