#pragma once

#include <string>
#include <vector>

#include "core/formats/text/records.h"

// Working out how a table is written.
namespace tensorloupe {

// With either decimal mark.
bool could_be_number(std::string_view cell);

// A name such as 7B, or a date, rather than a number that we failed to read, such as $5. It must not be empty.
bool looks_like_label(std::string_view cell);

// The first of tab, semicolon, bar, comma and space that makes rows of numbers.
char choose_separator(std::string_view text);

// Whether rows such as "0,05" are one number each. Adds a note if that cannot be told.
bool is_column_of_decimal_commas(std::string_view text, std::vector<std::string>& notes);

// Whether rows such as "1 234,5" are one number each. Adds a note if they could be.
bool is_column_of_spaced_numbers(std::string_view text, std::vector<std::string>& notes);

// Whether lines such as "#2,0.5" are rows with labels. If they are as wide as the rows but are not, `left_out` says so.
bool has_hash_labels(std::string_view text, char separator, std::string& left_out);

// From the remaining rows. Fails if they contradict each other, or mean something else with either mark.
char choose_decimal_mark(Records rows, char separator, std::vector<std::string>& notes);

}  // namespace tensorloupe
