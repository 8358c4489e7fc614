#include <CLI/CLI.hpp>

#include "app/commands/commands.h"
#include "app/completion.h"
#include "app/console.h"
#include "core/base/names.h"
#include "core/derive/syntax.h"
#include "core/remote/locate.h"

// The only file that includes CLI11, which is slow to compile.
namespace tensorloupe::app {
namespace {

constexpr int kCouldNotDoTheJob = 2;
constexpr const char* kHidden = "";  // As a group.

CLI::Option* bind(CLI::App& parser, const Option& option, bool* flag) {
  return parser.add_flag(option.name, *flag, option.help);
}

CLI::Option* bind(CLI::App& parser, const Option& option, const Option::EachUse& take) {
  return parser.add_option_function<std::string>(option.name, take, option.help)->trigger_on_parse();
}

template <class Value>
CLI::Option* bind(CLI::App& parser, const Option& option, Value* value) {
  return parser.add_option(option.name, *value, option.help);
}

void describe(CLI::App& parser, const Command& command) {
  for (const Option& option : command.options) {
    CLI::Option* added =
        std::visit([&](const auto& target) { return app::bind(parser, option, target); }, option.target);
    added->required(option.is_required);
    if (option.is_closed) added->check(CLI::IsMember(option.values));
    if (option.least) added->check(*option.least > 0 ? CLI::PositiveNumber : CLI::NonNegativeNumber);
    if (option.help.empty() || !option.group.empty()) added->group(option.help.empty() ? kHidden : option.group);
  }
  std::string examples = "\nEXAMPLES:\n";
  for (const auto& [purpose, arguments] : command.examples)
    examples += fmt("  # {}\n  tensorloupe {}\n", purpose, trimmed(fmt("{} {}", command.name, arguments)));
  parser.footer(examples);
  if (command.description.empty()) parser.group(kHidden);
}

int run(int argc, char** argv) {
  const std::vector<Command> commands = all_commands();
  // What is being typed need not parse.
  if (argc > 1 && std::string_view(argv[1]) == "complete") {
    print_completions(commands, {argv + 2, argv + argc});
    return 0;
  }
  const Command* chosen = &commands.front();
  CLI::App program(chosen->description, "tensorloupe");
  program.set_version_flag("--version", "tensorloupe " TENSORLOUPE_VERSION);
  program.require_subcommand(0, 1);
  program.get_formatter()->enable_footer_formatting(false);
  describe(program, *chosen);
  for (const Command& command : std::span(commands).subspan(1))
    describe(*program.add_subcommand(command.name, command.description)->callback([&] { chosen = &command; }), command);
  std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() > 1 && words[1].starts_with('-') && !words[1].starts_with("--") &&
      !is_one_of(words[1], {"-o", "-h"}) &&
      std::ranges::any_of(commands, [&](const Command& each) { return each.takes_formula && each.name == words[0]; }))
    words[1].insert(0, " ");
  try {
    program.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& error) {
    fail("{}; see --help", error.what());
  }
  for (const CLI::Option* option : chosen->name.empty() ? std::vector<CLI::Option*>() : program.parse_order()) {
    if (option->get_positional()) fail("unexpected argument {}; see --help", in_quotes(option->results().front()));
    fail("{} is for the window, not a subcommand; a subcommand's options go after its name", option->get_name());
  }
  return static_cast<int>(chosen->run());
}

}  // namespace
}  // namespace tensorloupe::app

int main(int argc, char** argv) {
  using namespace tensorloupe;
  ignore_file_size_signal();
  remote::allow_fetching();
  try {
    return app::run(argc, argv);
  } catch (const std::bad_alloc&) {
    app::print_message("out of memory");
  } catch (const FormulaError& error) {
    app::print_message(error.with_line(), error.excerpt());
  } catch (const std::exception& error) {
    app::print_message(error.what());
  }
  return app::kCouldNotDoTheJob;
}
