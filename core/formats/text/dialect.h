#pragma once

#include <string>
#include <vector>

#include "core/formats/text/records.h"

// Working out how a table is written.
namespace tensorloupe {

// With either decimal mark.
bool could_be_number(std::string_view cell);

// A name or a date, rather than a number that we failed to read, such as 12% or $5. It must not be empty.
bool looks_like_label(std::string_view cell);

// The first of tab, semicolon, bar, comma and space that makes rows of numbers.
char choose_separator(std::string_view text);

// Whether rows such as "0,05" are one number each. Adds a note if that cannot be told.
bool is_column_of_decimal_commas(std::string_view text, std::vector<std::string>& notes);

// From the remaining rows. Fails if they contradict each other, or mean something else with either mark.
char choose_decimal_mark(Records rows, char separator, std::vector<std::string>& notes);

}  // namespace tensorloupe
