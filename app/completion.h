#pragma once
// Each shell's script only hands the words to `tensorloupe complete`, so none goes out of date.

#include <span>
#include <string>
#include <vector>

#include "app/command.h"

namespace tensorloupe::app {

// `words` follow the program's name, and the last is the one being typed. Prints "files" or "nofiles", for whether the
// shell should offer those too, and then a candidate on each line.
void print_completions(std::span<const Command> commands, std::vector<std::string> words);

}  // namespace tensorloupe::app
