#pragma once

#include "core/formats/json/tree_writer.h"

// The two meanings that a JSON or MessagePack document can have: ours and tiny-cuda-nn's.
namespace tensorloupe {

bool is_native(const JsonTree& tree);
TensorFile read_native(const JsonTree& tree);
void write_native(const SaveJob& job, TreeWriter& writer);

// A serialized trainer, or a bare buffer.
bool is_tcnn(const JsonTree& tree);
TensorFile read_tcnn(const JsonTree& tree);
void write_tcnn(const SaveJob& job, TreeWriter& writer);

}  // namespace tensorloupe
