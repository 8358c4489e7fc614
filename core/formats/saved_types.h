#pragma once

#include "core/formats/tensor_file.h"

// The type that each tensor is saved in.
namespace tensorloupe {

// The type itself, or a wider one with the same values that a format can hold.
using HeldAs = DType (*)(DType);
DType with_whole_byte_integers(DType dtype);
// Floats too.
DType with_whole_byte_types(DType dtype);

// For NumPy's files, which keep its own types readable by everyone.
DType with_numpy_types(DType dtype);

bool holds_every_value(DType wide, DType narrow);

// Marks the tensors that llama.cpp loads only in the type that its converter gave them, with a note.
void spare_for_llama_cpp(TensorFile& file, DType wanted, std::vector<std::string>& notes);

// Decodes, quantizes and widens tensors, with notes. `wanted` is cleared if the writer has no more to do about it.
void settle_types(TensorFile& file, std::optional<DType>& wanted, HeldAs held_as, std::vector<std::string>& notes);

}  // namespace tensorloupe
