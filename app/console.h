#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tensorloupe::app {

// To stdout. Fails if it cannot be written.
void print(std::string_view text);
// One line to stderr, with the program's name. The lines of `excerpt` follow as they are.
void print_message(std::string_view text, std::string_view excerpt = {});

// The first row is the heading. The number columns are aligned right.
void print_table(const std::vector<std::vector<std::string>>& rows, size_t first_number_column,
                 size_t end_number_column = SIZE_MAX);

// If stderr is a terminal and the work takes a while, shows its progress there.
void with_progress(std::string_view label, const std::function<void()>& work);

}  // namespace tensorloupe::app
