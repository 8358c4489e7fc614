#include "core/compute/cpu/ggml.h"

#include <ggml.h>

#include <array>
#include <cmath>

#include "core/base/text.h"
#include "core/compute/block_elements.h"
#include "core/tensor/block_types.h"

namespace tensorloupe::cpu {
namespace {

// Null if this ggml does not have the type as we know it.
const ggml_type_traits* traits_of(const BlockType& type) {
  if (type.ggml_id >= GGML_TYPE_COUNT) return nullptr;
  const ggml_type_traits* traits = ggml_get_type_traits(static_cast<ggml_type>(type.ggml_id));
  return traits->blck_size == type.elements && std::cmp_equal(traits->type_size, type.bytes) ? traits : nullptr;
}

// Every scale of a block this small is zero in f16, and ggml's searches overflow on its reciprocal.
constexpr float kNegligible = 1e-12F;

}  // namespace

bool ggml_decodes(DType dtype) {
  const ggml_type_traits* traits = traits_of(block_type(dtype));
  return traits != nullptr && traits->to_float != nullptr;
}

void dequantize(DType dtype, const std::byte* blocks, std::span<float> values) {
  const BlockType& type = block_type(dtype);
  if (ggml_decodes(dtype)) {
    traits_of(type)->to_float(blocks, values.data(), std::ssize(values));
    return;
  }
  if (type.has_grid) fail("the ggml library of this build cannot decode {}", type.name);
  const auto* bytes = reinterpret_cast<const uint8_t*>(blocks);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = block_element(dtype, bytes + i / type.elements * type.bytes, i % type.elements).value();
}

void dequantize_run(DType dtype, const std::byte* blocks, int64_t offset, int64_t stride, std::span<float> values) {
  const BlockType& type = block_type(dtype);
  std::array<float, kLargestBlock> decoded;
  int64_t decoded_block = -1;
  while (!values.empty()) {
    const int64_t block = offset / type.elements;
    const int64_t place = offset % type.elements;
    int64_t done = stride == 1 && place == 0 ? std::ssize(values) / type.elements * type.elements : 0;
    if (done > 0) {
      dequantize(dtype, blocks + block * type.bytes, values.first(done));
    } else {
      if (block != decoded_block)
        dequantize(dtype, blocks + block * type.bytes, std::span(decoded).first(type.elements));
      decoded_block = block;
      for (int64_t at = place; at >= 0 && at < type.elements && done < std::ssize(values); at += stride)
        values[done++] = decoded[at];
    }
    values = values.subspan(done);
    offset += done * stride;
  }
}

// The types without a decoder are ggml's working formats, which ggml_quantize_chunk does not make either.
bool has_quantizer(DType dtype) { return ggml_decodes(dtype); }

void check_has_quantizer(DType dtype) {
  if (!has_quantizer(dtype)) fail("ggml has no quantizer for {}; convert it to f32 first", dtype_name(dtype));
}

// Most scales are f16, so beyond this they would be infinite. NVFP4's are f8_e4m3, and would saturate.
double largest_value(DType dtype) { return dtype == DType::nvfp4 ? 448 * 6 : 65504; }

void check_quantizable(DType dtype, double value) {
  if (!(std::abs(value) <= largest_value(dtype)))
    fail("{} cannot be quantized to {}, which takes finite values within ±{}", short_real(value), dtype_name(dtype),
         largest_value(dtype));
}

void quantize(DType dtype, std::span<const float> values, std::byte* blocks) {
  check_has_quantizer(dtype);
  const BlockType& type = block_type(dtype);
  const auto id = static_cast<ggml_type>(type.ggml_id);
  // Some types insist on a weight for each column. With no activations to go by, all count the same.
  std::array<float, kLargestBlock> importance;
  importance.fill(1);
  const float* weights = ggml_quantize_requires_imatrix(id) ? importance.data() : nullptr;
  std::array<float, kLargestBlock> block;
  for (; !values.empty(); values = values.subspan(type.elements), blocks += type.bytes) {
    for (int i = 0; i < type.elements; ++i) {
      check_quantizable(dtype, values[i]);
      block[i] = std::abs(values[i]) < kNegligible && dtype != DType::mxfp4 ? 0 * values[i] : values[i];
    }
    std::fill_n(blocks, type.bytes, std::byte{0});  // ggml leaves parts of an all-zero block unwritten.
    ggml_quantize_chunk(id, block.data(), blocks, 0, 1, type.elements, weights);
  }
}

}  // namespace tensorloupe::cpu
