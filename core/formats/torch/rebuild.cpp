#include "core/formats/torch/rebuild.h"

#include "core/base/text.h"
#include "core/formats/sparse.h"
#include "core/formats/stored_elements.h"
#include "core/formats/torch/derived.h"
#include "core/formats/torch/numpy_values.h"

namespace tensorloupe::torch {
namespace {

constexpr std::string_view kPrefix = "torch._utils._rebuild_";

bool is_subclass(std::string_view function) { return function.starts_with("torch._tensor._rebuild_from_type"); }

// A wrapper subclass has no data itself, only tensors among its attributes.
bool rebuilds_tensor(std::string_view function) {
  return function.starts_with(kPrefix) && !function.ends_with("_wrapper_subclass");
}

bool is_storage(const Value& value) {
  return value.kind == Value::Kind::persistent && value.item(0).is_sequence() && value.item(0).items.size() > 4;
}

std::vector<std::string_view> storage_keys(const Pickle& pickle) {
  std::vector<std::string_view> keys;
  for (const Value& value : pickle.values()) {
    if (value.kind == Value::Kind::persistent && value.item(0).items.size() > 4)
      keys.push_back(value.item(0).item(2).text);
  }
  return keys;
}

bool has_flag(const Value& arguments, size_t index, std::string_view flag) {
  const Value* value = index < arguments.items.size() ? arguments.item(index).find(flag) : nullptr;
  return value != nullptr && value->number != 0;
}

LazyTensor with_flags(const LazyTensor& tensor, const Value& arguments, size_t index) {
  return with_flipped_signs(tensor, has_flag(arguments, index, "conj"), has_flag(arguments, index, "neg"));
}

}  // namespace

bool is_tensor(const Value& value) {
  const Value* inner = &value;
  if (value.callee_name().starts_with("torch._utils._rebuild_parameter") && value.argument_count() > 0)
    inner = &value.argument(0);
  const std::string_view function = inner->callee_name();
  if (is_subclass(function) && inner->argument_count() > 2) return rebuilds_tensor(inner->argument(0).text);
  return rebuilds_tensor(function) || is_numpy_array(value) || is_storage(value);
}

DType dtype_named(std::string_view name) {
  name.remove_prefix(name.rfind('.') + 1);
  const auto type = std::ranges::find(all_dtypes(), name, &DTypeInfo::long_name);
  if (type == all_dtypes().end() || type->encoding.bits < 8 || is_block_type(type->dtype))
    fail("type {} is not supported", in_quotes(name));
  return type->dtype;
}

TensorRebuilder::TensorRebuilder(const Pickle& pickle, const InputFile& file, StorageHome home)
    : pickle_(pickle), file_(file), home_(std::move(home)), key_numbers_(0) {
  const std::vector<std::string_view> keys = storage_keys(pickle);
  key_numbers_ = NameIndex(keys.size());
  for (const std::string_view key : keys) {
    if (key_numbers_.find(key)) continue;
    key_numbers_.add(key);
    found_.emplace_back();
  }
}

NamedTensor TensorRebuilder::rebuild(const Value& value, const std::string& name) {
  current_ = {name};
  current_.tensor = tensor_of(value, 0);
  return std::move(current_);
}

int64_t TensorRebuilder::unused_storages() const { return std::ranges::count(found_, nullptr, &Found::storage); }

LazyTensor TensorRebuilder::tensor_of(const Value& value, int depth) {
  if (is_numpy_array(value)) return numpy_array(pickle_, value, tensor_context(file_, current_.name));
  if (const std::optional<StorageId> id = storage_id(value))
    return view(value, std::nullopt, Layout::dense({id->count - std::min(id->view_offset, id->count)}), 0);
  if (value.arguments == nullptr) fail("the pickle has something else where a tensor belongs");
  return call(value.callee_name(), *value.arguments, depth + 1);
}

LazyTensor TensorRebuilder::call(std::string_view function, const Value& arguments, int depth) {
  constexpr int kMostWrappers = 6;
  if (depth > kMostWrappers) fail("it is wrapped more than {} times", kMostWrappers);
  if (is_subclass(function)) return call(arguments.item(0).text, arguments.item(2), depth + 1);
  const std::string_view kind = function.starts_with(kPrefix) ? function.substr(kPrefix.size()) : "";
  if (kind == "tensor" || kind == "tensor_v2") return with_flags(strided(arguments, std::nullopt), arguments, 6);
  if (kind == "tensor_v3") return with_flags(typed(arguments), arguments, 7);
  if (kind.starts_with("parameter") || kind.starts_with("device_tensor_from_"))
    return tensor_of(arguments.item(0), depth);
  if (kind == "qtensor") return quantized(arguments, depth);
  if (kind == "sparse_tensor") return sparse(arguments, depth);
  if (kind == "meta_tensor_no_storage") fail("it was on the meta device, so it has no values");
  fail("tensors made by {} are not supported", in_quotes(function));
}

LazyTensor TensorRebuilder::strided(const Value& arguments, std::optional<DType> dtype, int word_bytes) {
  return view(arguments.item(0), dtype,
              {arguments.item(2).integers(), arguments.item(3).integers(), arguments.item(1).integer()}, word_bytes);
}

LazyTensor TensorRebuilder::typed(const Value& arguments) {
  std::string_view name = arguments.item(6).text;
  name.remove_prefix(name.rfind('.') + 1);
  if (name == "complex32") {
    current_.label = "complex32 in the file";
    return from_complex_halves(strided(arguments, DType::u32, 2));
  }
  if (name == "float4_e2m1fn_x2") return from_packed_f4(strided(arguments, DType::u8));
  return strided(arguments, dtype_named(name));
}

LazyTensor TensorRebuilder::quantized(const Value& arguments, int depth) {
  const LazyTensor codes = strided(arguments, std::nullopt);
  const Value& scheme = arguments.item(4);
  if (scheme.item(0).text.starts_with("torch.per_tensor")) {
    const double scale = scheme.item(1).real();
    const double zero_point = scheme.item(2).real();
    current_.label =
        fmt("decoded from {} with scale {} and zero point {}", dtype_name(codes.dtype), short_real(scale), zero_point);
    return dequantized(codes, parsed_elements({scale}, {1}, false), parsed_elements({zero_point}, {1}, false),
                       std::nullopt);
  }
  const int64_t axis = scheme.item(3).integer();
  current_.label = fmt("decoded from {} with scales along axis {}", dtype_name(codes.dtype), axis);
  return dequantized(codes, tensor_of(scheme.item(1), depth), tensor_of(scheme.item(2), depth), axis);
}

LazyTensor TensorRebuilder::sparse(const Value& arguments, int depth) {
  const Value& named = arguments.item(0);
  const std::string_view layout = named.argument_count() > 0 ? named.argument(0).text : named.text;
  const Value& data = arguments.item(1);
  const auto part = [&](size_t index) { return tensor_of(data.item(index), depth); };
  current_.label = fmt("{} in the file", printable(layout));
  if (layout == "torch.sparse_coo") return from_coordinates(part(0), part(1), data.item(2).integers());
  if (layout != "torch.sparse_csr" && layout != "torch.sparse_csc")
    fail("layout {} is not supported", in_quotes(layout));
  return from_compressed(part(0), part(1), part(2), data.item(3).integers(), layout == "torch.sparse_csc");
}

const TensorRebuilder::Found& TensorRebuilder::find(const StorageId& id, int word_bytes) {
  Found& found = found_[key_numbers_.find(id.key).value()];
  if (found.storage) return found;
  const StoragePlace place = home_.find(id.key);
  const DType word = dtype_with_code(info(DType::u8).dlpack_code, 8 * word_bytes).value_or(DType::u8);
  const StoredElements words{
      word, {std::min(place.present, id.bytes()) / word_bytes}, Order::row_major, home_.big_endian};
  const LazyTensor tensor = lazy_elements(words, place.source, tensor_context(file_, current_.name), place.file_offset);
  return found = {tensor.storage, place.present, place.file_is_cut};
}

// `word_bytes` is the size of what a big-endian file has reversed, or 0 for the elements' own.
LazyTensor TensorRebuilder::view(const Value& storage, std::optional<DType> dtype, Layout layout, int word_bytes) {
  if (storage.callee_name() == "torch.storage._load_from_bytes")
    fail("it was saved by pickle itself; load it in Python, and save it with torch.save");
  const std::optional<StorageId> id = storage_id(storage);
  if (!id) fail("the pickle has something else where a storage belongs");
  if (!dtype) dtype = id->dtype;
  if (!dtype) fail("storage type {} is not supported", in_quotes(id->type_name));
  const int size = element_size(*dtype);
  reach_of(layout);
  layout.offset += id->view_offset;
  const Reach bytes = reach_of(layout).times(size);
  if (bytes.length() == 0) layout = Layout::dense(layout.shape);
  if (layout.count() > reach_of(layout).length()) check_unstored_size(layout.shape);

  const Found& found = find(*id, word_bytes > 0 ? word_bytes : element_size(part_type(*dtype)));
  const int64_t present = found.storage->bytes();
  if (bytes.first >= 0 && bytes.end <= present) return {found.storage, *dtype, layout};
  const Damage damage =
      bytes.first >= 0 && bytes.end <= id->bytes() && found.file_is_cut
          ? cut_short(file_, current_.name, bytes.length(), found.present - bytes.first)
          : Damage{tensor_context(file_, current_.name),
                   fmt("it reaches from byte {} to {} of storage {}, of which the file has {}",
                       with_commas(bytes.first), with_commas(bytes.end), in_quotes(id->key), counted(present, "byte"))};
  return {LazyStorage::damaged(std::max(bytes.end, int64_t{0}), damage), *dtype, layout};
}

}  // namespace tensorloupe::torch
