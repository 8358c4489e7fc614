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
    const int64_t axis = operation.axis + (operation.axis < 0 ? std::ssize(shape) : 0);
    if (axis < 0 || axis >= std::ssize(shape)) fail("it has no axis {}", operation.axis);
    if (operation.block_size > 0) scaling.block.assign(shape.size(), 1);
    scaling.block[axis] = std::clamp<int64_t>(operation.block_size, 1, shape[axis]);
  }
  scaling(parts);
  decoding.scheme = fmt("DequantizeLinear, {} with {}", dtype_name(parts.front().dtype), scaling.text());
  decoding.decode = scaling;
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
      if (!is_linear) fail("there is no decoder for it");
      file.decodings.push_back(std::make_shared<const Decoding>(dequantize_linear(operation, model)));
    } catch (const Error& reason) {
      Undecoded& weight = file.not_decoded.emplace_back(*codes, "ONNX " + printable(operation.type), reason.what());
      std::copy_if(codes, operation.inputs.end(), std::back_inserter(weight.parts),
                   [&](const std::string& name) { return model.find(name) != nullptr; });
    }
  }
}

}  // namespace tensorloupe::onnx
