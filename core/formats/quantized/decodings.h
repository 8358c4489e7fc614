#pragma once

#include "core/formats/tensor_file.h"

// Weights that a file stores as several tensors: codes, and the scales that go with them.
namespace tensorloupe {

// Finds them by their names and shapes, and by the config.json beside the file. Then lists them as `decode` says.
void apply_decodings(TensorFile& file, Decode decode);

// Whether a file saved there would lie beside another quantization config, and so might decode differently.
bool leaves_config_behind(const TensorFile& file, const std::filesystem::path& destination);

}  // namespace tensorloupe
