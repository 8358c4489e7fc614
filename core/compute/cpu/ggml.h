#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "tensorloupe/dtype.h"

// libggml-base, the reference for the block types. It aborts on bad arguments, so nothing else calls it.
namespace tensorloupe::cpu {

// Whether this ggml decodes the type. The others are decoded by block_elements.h.
bool ggml_decodes(DType dtype);
// `values` are whole blocks.
void dequantize(DType dtype, const std::byte* blocks, std::span<float> values);
// Evenly spaced elements, wherever in their blocks they lie.
void dequantize_run(DType dtype, const std::byte* blocks, int64_t offset, int64_t stride, std::span<float> values);

bool has_quantizer(DType dtype);
void check_has_quantizer(DType dtype);
double largest_value(DType dtype);  // That it can quantize.
void check_quantizable(DType dtype, double value);
// `values` are whole blocks, and each block is quantized by itself.
void quantize(DType dtype, std::span<const float> values, std::byte* blocks);

}  // namespace tensorloupe::cpu
