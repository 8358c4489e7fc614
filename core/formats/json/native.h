#pragma once

#include "core/formats/json/tree_writer.h"

// Our own JSON and MessagePack documents. docs/json.md defines them.
namespace tensorloupe {

bool is_native(const JsonTree& tree);
// Of a native tree: whether it has keys that we do not write.
bool has_foreign_keys(const JsonTree& tree);
TensorFile read_native(const JsonTree& tree);
void write_native(const SaveJob& job, TreeWriter& writer);

}  // namespace tensorloupe
