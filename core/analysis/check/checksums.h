#pragma once

#include "core/analysis/finding.h"
#include "core/formats/tensor_file.h"

namespace tensorloupe {

// The tensors whose bytes in the file are not those that were saved, by TensorFile::checksums. Reads them again.
std::vector<Finding> find_checksum_mismatches(const TensorFile& file);

}  // namespace tensorloupe
