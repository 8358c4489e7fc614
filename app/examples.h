#pragma once

#include <string>

namespace tensorloupe::app {

// The end of a subcommand's --help. `command` is empty for the program's own.
std::string examples_for(std::string_view command);

}  // namespace tensorloupe::app
