#pragma once

#include <string_view>

#include "core/formats/format.h"

// CSV, TSV and what np.savetxt writes. docs/text.md gives the rules.
namespace tensorloupe {

bool is_text(std::string_view first_bytes);
// A bracket and then a number, rather than a heading such as "[mV]".
bool starts_list(std::string_view first_bytes);

// Stands for a file at that path.
SharedFile file_of_text(std::string_view text, const std::filesystem::path& path);

TensorFile read_table(const SharedFile& file, const TableDialect& dialect);

}  // namespace tensorloupe
