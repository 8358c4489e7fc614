#pragma once

#include "core/formats/json/tree.h"

// MLC's tensor cache: a JSON manifest, and shards that are bare concatenations.
namespace tensorloupe {

bool is_mlc_manifest(const JsonTree& tree);
TensorFile read_mlc_cache(const JsonTree& tree);

}  // namespace tensorloupe
