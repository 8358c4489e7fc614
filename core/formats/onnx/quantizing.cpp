#include "core/formats/onnx/quantizing.h"

#include <algorithm>
#include <set>

#include "core/base/names.h"
#include "core/formats/quantized/schemes.h"

namespace tensorloupe::onnx {
namespace {

Decoding dequantize_linear(const Operation& operation, const quantized::Model& model) {
  Decoding decoding{operation.inputs.front(), "", operation.inputs};
  std::erase(decoding.parts, "");
  if (decoding.parts.size() < 2 || decoding.parts.size() > 3) fail("it has {} inputs", decoding.parts.size());
  const std::vector<LazyTensor> parts = model.parts_of(decoding);
  const Shape& shape = parts.front().layout.shape;
  quantized::Scaling scaling{shape, shape};
  if (parts[1].layout.count() > 1) {
    const int64_t given = operation.number("axis", 1);
    const int64_t block = operation.number("block_size", 0);
    const int64_t axis = given + (given < 0 ? std::ssize(shape) : 0);
    if (axis < 0 || axis >= std::ssize(shape)) fail("it has no axis {}", given);
    if (block > 0) scaling.block.assign(shape.size(), 1);
    scaling.block[axis] = std::clamp<int64_t>(block, 1, shape[axis]);
  }
  scaling(parts);
  decoding.scheme = fmt("DequantizeLinear, {} with {}", dtype_name(parts.front().dtype), scaling.text());
  decoding.decode = scaling;
  decoding.terms_at = std::bind_front(&quantized::Scaling::terms_at, scaling);
  return decoding;
}

// Its inputs are the activations, codes, scales, zero points, groups and bias. The weight is outputs × inputs.
Decoding matmul_n_bits(const Operation& operation, const quantized::Model& model) {
  std::vector<std::string> inputs = operation.inputs;
  inputs.resize(5);
  if (inputs[1].empty() || inputs[2].empty() || operation.number("weight_prepacked", 0) != 0)
    fail("it is packed in another way");
  const auto size = [&](const char* name, int64_t otherwise) {
    return std::clamp<int64_t>(operation.number(name, otherwise), 0, INT32_MAX);
  };
  const Shape shape{size("N", 0), size("K", 0)};
  const auto bits = static_cast<int>(std::min<int64_t>(size("bits", 4), 9));
  const int64_t group = std::max<int64_t>(size("block_size", 0), 1);
  const bool has_zeros = !inputs[3].empty();
  const bool has_order = !inputs[4].empty();
  inputs.erase(inputs.begin());
  std::erase(inputs, "");
  const auto describe = [=](std::span<const LazyTensor> parts) {
    const Shape grid{shape[0], divide_up(shape[1], group)};
    if (parts[0].dtype != DType::u8 || parts[0].layout.count() != element_count({grid[0], grid[1], group * bits / 8}))
      fail("its codes are {} {}", dtype_name(parts[0].dtype), shape_text(parts[0].layout.shape));
    quantized::CodeRows rows{.shape = shape,
                             .codes = parts[0],
                             .bits = bits,
                             .group = group,
                             .scales = parts[1],
                             .usual_zero_point = static_cast<float>(1 << bits) / 2};
    if (has_zeros)
      rows.zero_points =
          parts[2].dtype == DType::u8 ? quantized::CodeRows{grid, parts[2], bits, grid[1]}.values() : parts[2];
    if (has_order) rows.group_of_column = parts.back();
    return rows;
  };
  Decoding decoding = quantized::rows_decoding(inputs.front(), fmt("MatMulNBits, {} bits, groups of {}", bits, group),
                                               inputs, describe);
  decoding.decode(model.parts_of(decoding));
  return decoding;
}

}  // namespace

bool takes_codes(std::string_view operation_type) {
  return operation_type != "QuantizeLinear" && operation_type != "DynamicQuantizeLinear" &&
         mentions(operation_type, {"quantize", "qlinear", "integer", "nbits", "bnb4", "qgemm", "qattention", "qembed",
                                   "qmoe", "qordered", "fpq4"});
}

void add_packed_weights(std::span<const Operation> operations, TensorFile& file) {
  const quantized::Model model(file);
  const auto is_codes = [&](const std::string& name) {
    const LazyTensor* tensor = model.find(name);
    if (tensor == nullptr || tensor->layout.count() < 2 || mentions(name, {"zero_point", "scale"})) return false;
    const Encoding& type = info(tensor->dtype).encoding;
    return type.bits <= (type.kind == Kind::floating ? 8 : 32);
  };
  std::set<std::string> seen;
  for (const Operation& operation : operations) {
    const auto codes = std::ranges::find_if(operation.inputs, is_codes);
    if (codes == operation.inputs.end()) continue;
    const bool is_linear = operation.type == "DequantizeLinear";
    if ((is_linear && codes != operation.inputs.begin()) || !seen.insert(*codes).second) continue;
    try {
      if (!is_linear && operation.type != "MatMulNBits") fail("there is no decoder for it");
      file.decodings.push_back(
          std::make_shared<const Decoding>((is_linear ? dequantize_linear : matmul_n_bits)(operation, model)));
    } catch (const Error& reason) {
      Undecoded& weight = file.not_decoded.emplace_back(*codes, "ONNX " + printable(operation.type), reason.what());
      std::copy_if(codes, operation.inputs.end(), std::back_inserter(weight.parts),
                   [&](const std::string& name) { return model.find(name) != nullptr; });
    }
  }
}

}  // namespace tensorloupe::onnx
