#include "app/commands/commands.h"
#include "app/console.h"

namespace tensorloupe::embedded {
std::string_view bash_completion();
std::string_view zsh_completion();
std::string_view fish_completion();
}  // namespace tensorloupe::embedded

namespace tensorloupe::app {
namespace {

struct CompletionArguments {
  void declare(Command& command) {
    command.add("SHELL", &shell, "Whose script to print").required().one_of({"bash", "zsh", "fish"});
  }

  std::string shell;
};

void run_completion(const CompletionArguments& arguments) {
  print(arguments.shell == "bash"  ? embedded::bash_completion()
        : arguments.shell == "zsh" ? embedded::zsh_completion()
                                   : embedded::fish_completion());
}

}  // namespace

Command completion_command() {
  return command_of({"completion",
                     "Print a shell's completion script",
                     {{"For ~/.bashrc, write: source <(tensorloupe completion bash)", "bash"}}},
                    run_completion);
}

}  // namespace tensorloupe::app
