#pragma once

#include <filesystem>

#include "core/formats/tensor_file.h"

// Saving edits as a copy of the source file in which only the edited tensors' bytes differ.
namespace tensorloupe {

// Call once the tensors are in their final order, and before any is changed.
void remember_origin(TensorFile& file);

// Whether `path` has the source's extension, and nothing has changed but values that lie in the source as they do in
// memory.
bool saves_as_patch(const TensorFile& file, const std::filesystem::path& path, const SaveOptions& options);
void write_patched(const TensorFile& file, TensorCache& cache, OutputFile& out);
// Empty if the file has no origin.
std::string origin_extension(const TensorFile& file);

}  // namespace tensorloupe
