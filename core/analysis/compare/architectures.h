#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tensorloupe {

// What a converter may do to a tensor besides rounding it.
enum class Transform : uint8_t { rotary, plus_one, negative_exponential, transposed, regrouped, flattened };

// Whether a GGUF of this architecture needs that done to a Hugging Face tensor. Empty if it is not known.
std::optional<bool> gguf_needs(std::string_view architecture, Transform transform, std::string_view name, int rank);
// Likewise between any two models, where the tensors' names tell.
std::optional<bool> port_needs(Transform transform, std::string_view a, std::string_view b, int rank);
bool is_known_architecture(std::string_view architecture);
// llama.cpp's converter leaves it out, or to a file of its own.
bool gguf_leaves_out(std::string_view name);

}  // namespace tensorloupe
