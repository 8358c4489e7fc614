#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

// What a subcommand says of itself. Parsing, --help and completion all come from this.
namespace tensorloupe::app {

// The exit code of a job that was done.
enum class Outcome : uint8_t { fine, found };

struct Option {
  using EachUse = std::function<void(const std::string&)>;  // Called in the order of the command line.
  using Target = std::variant<bool*, std::string*, std::optional<std::string>*, std::optional<int64_t>*,
                              std::vector<std::string>*, EachUse>;
  enum class Names : uint8_t { nothing, files, tensors };

  Option& required() {
    is_required = true;
    return *this;
  }
  Option& at_least(int64_t number) {
    least = number;
    return *this;
  }
  Option& one_of(std::vector<std::string> words) {
    is_closed = true;
    return such_as(std::move(words));
  }
  Option& such_as(std::vector<std::string> words) {
    values = std::move(words);
    return *this;
  }
  Option& naming(Names what) {
    names = what;
    return *this;
  }

  std::string name;  // "-o,--output", or with no dash, an argument's.
  Target target;
  std::string help;  // Empty for what only our own scripts and packages use.
  std::string group;
  bool is_required = false;
  bool is_closed = false;
  std::optional<int64_t> least;
  std::vector<std::string> values;
  Names names = Names::nothing;
};

struct Example {
  std::string_view purpose;
  std::string_view arguments;
};

struct Command {
  Option& add(std::string option, Option::Target target, std::string help) {
    return options.emplace_back(std::move(option), std::move(target), std::move(help), group);
  }

  std::string name;               // Empty for the window.
  std::string description;        // Empty if it is hidden.
  std::vector<Example> examples;  // A test runs each of them.
  std::list<Option> options;
  std::string group;  // Of the options that are added next.
  std::function<Outcome()> run;
  bool takes_formula = false;  // Which may begin with a minus.
};

// `Arguments` has declare(Command&), which binds its members to options.
template <class Arguments, class Result>
Command command_of(Command command, Result (*run)(const Arguments&)) {
  const auto arguments = std::make_shared<Arguments>();
  arguments->declare(command);
  command.run = [arguments, run] {
    if constexpr (std::is_void_v<Result>) {
      run(*arguments);
      return Outcome::fine;
    } else {
      return run(*arguments);
    }
  };
  return command;
}

template <class Rows>
std::vector<std::string> names_in(const Rows& rows, std::vector<std::string> more = {}) {
  for (const auto& row : rows) more.emplace_back(row.name);
  return more;
}

}  // namespace tensorloupe::app
