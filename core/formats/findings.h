#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/formats/format.h"
#include "core/formats/limits.h"

// What a reader records besides tensors. Whatever it leaves out also keeps the file from being saved over.
namespace tensorloupe {

void add_caveat(TensorFile& result, Caveat::Kind kind, const std::string& text);
// Does nothing if `text` is empty. Bytes that stand in for an unknown type hide its NaN, so they are a caveat.
void note_guessed_type(TensorFile& result, DType guess, const std::string& text);
void skip_tensor(TensorFile& result, const InputFile& file, std::string_view name, std::string_view reason);
// Does nothing unless `bytes` is positive.
void note_ignored_bytes(TensorFile& result, const InputFile& file, int64_t bytes, std::string_view where);
void note_incomplete(TensorFile& result, const InputFile& file, const std::string& reason);
// Sums up the damaged tensors, if there are any.
void note_damage(TensorFile& result);

// For formats that allow two tensors of one name: the later ones get a number.
void make_names_unique(TensorFile& result);

// The metadata gets the first few items, and `long_lists` all of them.
void add_metadata_list(TensorFile& result, const std::string& key, std::vector<std::string> items);
// As a list's item is written: in quotes, as in JSON.
std::string quoted_item(std::string_view text);
// outer.inner
std::string nested_name(std::string_view outer, std::string_view inner);

}  // namespace tensorloupe
