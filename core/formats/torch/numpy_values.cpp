#include "core/formats/torch/numpy_values.h"

#include <array>

#include "core/base/text.h"
#include "core/formats/stored_elements.h"

namespace tensorloupe::torch {
namespace {

bool calls_numpy(const Value& value, std::string_view function) {
  return value.callee_name().starts_with("numpy.") && value.callee_name().ends_with(function);
}

StoredElements elements_of_type(const Value& type) {
  // ml_dtypes' types give their class in the place of a code.
  const std::string_view code = type.argument(0).text;
  for (const DTypeInfo& known : all_dtypes()) {
    if (code.empty() || (code != known.numpy_name && code != fmt("ml_dtypes.{}", known.long_name))) continue;
    if (known.encoding.bits < 8) break;
    return {.dtype = known.dtype, .big_endian = type.state != nullptr && type.state->item(1).text == ">"};
  }
  fail("NumPy type {} is not supported", in_quotes(code));
}

}  // namespace

const Value* numpy_objects(const Value& value) {
  if (!calls_numpy(value, "._reconstruct") || value.state == nullptr || value.state->items.size() != 5) return nullptr;
  return value.state->item(4).kind == Value::Kind::list ? &value.state->item(4) : nullptr;
}

bool is_numpy_array(const Value& value) {
  return calls_numpy(value, "._frombuffer") || calls_numpy(value, "._mareconstruct") ||
         (calls_numpy(value, "._reconstruct") && numpy_objects(value) == nullptr);
}

LazyTensor numpy_array(const Pickle& pickle, const Value& value, std::string context) {
  if (calls_numpy(value, "._mareconstruct")) fail("masked arrays are not supported; save its filled()");
  const bool is_buffer = calls_numpy(value, "._frombuffer");
  const Value* fields = is_buffer ? value.arguments : value.state;
  if (fields == nullptr) fail("the pickle gives the array no contents");
  StoredElements stored = elements_of_type(fields->item(is_buffer ? 1 : 2));
  stored.shape = fields->item(is_buffer ? 2 : 1).integers();
  if (is_buffer ? fields->item(3).text == "F" : fields->item(3).integer() != 0) stored.order = Order::column_major;
  const int64_t bytes = packed_bytes(stored.dtype, element_count(stored.shape));
  LazyTensor tensor =
      lazy_elements(stored, pickle.bytes_of(fields->item(is_buffer ? 0 : 4), bytes), std::move(context), {});
  // Order K: the shape is that of memory, and a permutation follows.
  if (is_buffer && fields->item(3).text == "K") {
    const std::vector<int64_t> order = fields->item(4).integers();
    std::vector<int> axes;
    axes.reserve(order.size());
    for (const int64_t axis : order) axes.push_back(static_cast<int>(std::clamp<int64_t>(axis, 0, kMaxRank)));
    tensor = apply_view(tensor, View(stored.shape).permute(axes));
  }
  return tensor;
}

std::optional<Element> numpy_scalar(const Pickle& pickle, const Value& value) {
  if (!calls_numpy(value, ".scalar")) return std::nullopt;
  try {
    const DType dtype = elements_of_type(value.argument(0)).dtype;
    std::array<std::byte, 16> bytes{};
    pickle.bytes_of(value.argument(1), element_size(dtype))()(std::span(bytes).first(element_size(dtype)));
    return Element::load(dtype, bytes.data());
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace tensorloupe::torch
