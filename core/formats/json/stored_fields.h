#pragma once

#include <cstdint>
#include <vector>

#include "core/formats/json/fields.h"
#include "core/formats/stored_elements.h"

// The keys that describe a tensor in our JSON, for files and for the library's from_json.
namespace tensorloupe {

// From "dtype", "shape" and "layout".
StoredElements stored_fields(const Json& entry);
const char* layout_word(Order order);
void check_data_size(const StoredElements& stored, int64_t bytes);

// From a {"bytes": [...]} object that is in memory.
std::vector<uint8_t> byte_list_of(const Json& object);
[[noreturn]] void fail_as_byte(std::string_view text);

}  // namespace tensorloupe
