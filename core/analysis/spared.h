#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/formats/tensor_file.h"

// The tensors that an edit or a cast of many leaves alone: their numbers are ids, flags or codes, not magnitudes.
namespace tensorloupe {

class TensorCache;

enum class Change : uint8_t { cast, repair, initialize };

// Those of `chosen` to leave alone. One that is named is not among them: by its exact name, by a pattern that reaches
// nothing else, or by being the only tensor.
std::vector<size_t> spared_among(const TensorFile& file, std::span<const size_t> chosen,
                                 std::span<const std::string> patterns, Change change, TensorCache& cache);
// Empty if there are none.
std::string spared_note(const TensorFile& file, std::span<const size_t> spared);

// Sets NamedTensor::keeps_type. Returns the note.
std::string spare_from_cast(TensorFile& file, DType dtype, std::span<const std::string> patterns, TensorCache& cache);

}  // namespace tensorloupe
