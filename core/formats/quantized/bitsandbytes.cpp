#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/formats/json/fields.h"
#include "core/formats/quantized/schemes.h"
#include "core/formats/quantized/unpacking.h"

namespace tensorloupe::quantized {
namespace {

struct FourBitState {
  Shape shape;
  int64_t block = 0;
  int64_t nested_block = 0;  // 0 unless the scales are quantized too.
  float nested_offset = 0;
};

enum FourBitPart : uint8_t { kNibbles, kState, kLevels, kAbsmax, kNestedLevels, kNestedAbsmax };

FourBitState read_state(const LazyTensor& tensor) {
  const Json json = parse_json(bytes_of(tensor));
  FourBitState state{counts_field(json, "shape"), count_field(json, "blocksize")};
  if (json.contains("nested_blocksize")) {
    state.nested_block = std::max<int64_t>(count_field(json, "nested_blocksize"), 1);
    if (!field(json, "nested_offset").is_number()) fail("its nested_offset is not a number");
    state.nested_offset = Element::nearest(DType::f32, json["nested_offset"].get<double>()).value();
  }
  if (state.block == 0) fail("its block size is 0");
  return state;
}

LazyTensor decode_four_bits(std::span<const LazyTensor> parts, const FourBitState& state) {
  const int64_t count = element_count(state.shape);
  const int64_t blocks = divide_up(count, state.block);
  // For FSDP, the bytes may be stored as a wider type.
  if (parts[kNibbles].layout.count() * element_size(parts[kNibbles].dtype) != divide_up(count, 2))
    fail("its {} do not hold shape {}", counted(parts[kNibbles].file_bytes(), "byte"), shape_text(state.shape));
  expect_shape(parts[kLevels], "quant_map", {16});
  expect_shape(parts[kAbsmax], "absmax", {blocks});
  if (state.nested_block > 0) {
    if (parts[kAbsmax].dtype != DType::u8) fail("its nested absmax is {}", dtype_name(parts[kAbsmax].dtype));
    expect_shape(parts[kNestedLevels], "nested_quant_map", {256});
    expect_shape(parts[kNestedAbsmax], "nested_absmax", {divide_up(blocks, state.nested_block)});
  }
  const LazyTensor scales = state.nested_block == 0
                                ? parts[kAbsmax]
                                : unpacked({blocks}, {parts[kAbsmax], 8, state.nested_block, parts[kNestedAbsmax],
                                                      parts[kNestedLevels], state.nested_offset});
  return unpacked(state.shape, {.codes = parts[kNibbles],
                                .bits = 4,
                                .group = state.block,
                                .scales = scales,
                                .levels = parts[kLevels],
                                .is_high_first = true});
}

LazyTensor decode_eight_bits(std::span<const LazyTensor> parts) {
  const Shape& shape = parts[0].layout.shape;
  if (shape.size() != 2) fail("it has shape {}", shape_text(shape));
  expect_shape(parts[1], "SCB", {shape[0]});
  return Scaling{shape, {1, std::max<int64_t>(shape[1], 1)}, false, 1.0F / 127}(parts.first(2));
}

std::optional<Decoding> match_eight_bits(const NamedTensor& named, const Model& model) {
  if (!named.name.ends_with("weight")) return std::nullopt;
  const std::string layer = named.name.substr(0, named.name.size() - 6);
  if (model.find(layer + "SCB") == nullptr) return std::nullopt;
  Decoding decoding{
      named.name, "bitsandbytes, 8 bits, a scale per row", {named.name, layer + "SCB"}, decode_eight_bits, 1};
  if (const LazyTensor* format = model.find(layer + "weight_format")) {
    if (bytes_of(*format) != std::string(1, '\0')) fail("its weight_format is one of the tiled ones");
    decoding.parts.push_back(layer + "weight_format");
  }
  return decoding;
}

}  // namespace

std::optional<Decoding> match_bitsandbytes(const NamedTensor& named, const Model& model) {
  if (named.tensor.dtype == DType::i8) return match_eight_bits(named, model);
  if (named.tensor.layout.rank() != 2 || named.tensor.layout.shape[1] != 1) return std::nullopt;
  for (const char* kind : {"nf4", "fp4"}) {
    const std::string state_name = fmt("{}.quant_state.bitsandbytes__{}", named.name, kind);
    if (model.find(state_name) == nullptr) continue;
    const FourBitState state = read_state(*model.find(state_name));
    Decoding decoding{
        named.name,
        fmt("bitsandbytes, {}, blocks of {}{}", kind, state.block, state.nested_block > 0 ? ", nested" : ""),
        {named.name, state_name, named.name + ".quant_map", named.name + ".absmax"},
        [state](auto parts) { return decode_four_bits(parts, state); }};
    if (state.nested_block == 0) decoding.factor_part = kAbsmax;
    if (state.nested_block > 0)
      decoding.parts.insert(decoding.parts.end(), {named.name + ".nested_quant_map", named.name + ".nested_absmax"});
    return decoding;
  }
  return std::nullopt;
}

}  // namespace tensorloupe::quantized
