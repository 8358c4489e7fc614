#pragma once
// Each shell's script only hands the words to `tensorloupe complete`, so none goes out of date.

#include <span>
#include <string>
#include <vector>

namespace tensorloupe::app {

struct OptionSyntax {
  std::vector<std::string> names;
  bool takes_value;
  std::vector<std::string> choices;
};

struct CommandSyntax {
  std::string name;  // Empty for the window, which comes first.
  std::vector<OptionSyntax> options;
};

// For bash, zsh or fish.
std::string_view completion_script(std::string_view shell);

// `words` follow the program's name, and the last is the one being typed. Prints "files" or "nofiles", for whether the
// shell should offer those too, and then a candidate on each line.
void print_completions(std::span<const CommandSyntax> commands, std::vector<std::string> words);

}  // namespace tensorloupe::app
