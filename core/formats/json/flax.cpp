#include "core/formats/json/flax.h"

#include "core/base/text.h"
#include "core/formats/findings.h"
#include "core/formats/stored_elements.h"
#include "core/store/rebuilds.h"

namespace tensorloupe {
namespace {

constexpr const char* kSplitKey = "__msgpack_chunked_array__";

// Flax writes a tuple as a map from "0", "1" and so on.
std::vector<const Json*> items_of(const Json& list) {
  std::vector<const Json*> items(list.size());
  for (size_t i = 0; i < list.size(); ++i) items[i] = list.is_array() ? &list[i] : &list.at(std::to_string(i));
  return items;
}

Shape shape_in(const Json& list) {
  Shape shape;
  for (const Json* size : items_of(list)) {
    if (!size->is_number_integer()) fail("its shape is not whole numbers");
    shape.push_back(*size);
  }
  element_count(shape);
  return shape;
}

class FlaxReader {
 public:
  explicit FlaxReader(const JsonTree& tree) : tree_(tree) {}

  TensorFile run() && {
    walk(tree_.root, "");
    if (!tree_.cut_reason.empty()) note_incomplete(result_, *tree_.file, tree_.cut_reason);
    make_names_unique(result_);
    return std::move(result_);
  }

 private:
  void walk(const Json& node, const std::string& name) {
    if (node.contains(kExtensionKey) || node.contains(kSplitKey)) return add_array(node, name);
    if (node.is_string() && node.get_ref<const std::string&>().starts_with("PLACEHOLDER://"))
      return skip_tensor(result_, *tree_.file, name,
                         "Orbax keeps it in a TensorStore beside this file, which is not read");
    if (node.is_structured()) {
      for (const auto& [key, value] : node.items()) walk(value, nested_name(name, key));
    } else if (!node.is_binary()) {
      result_.metadata[name] = node.is_string() ? node.get<std::string>() : node.dump();
    }
  }

  void add_array(const Json& node, const std::string& name) {
    try {
      result_.tensors.push_back({name, node.contains(kSplitKey) ? split_array(node, name) : array(node, name),
                                 name.starts_with("opt_state.")});
    } catch (const Error& reason) {
      skip_tensor(result_, *tree_.file, name, reason.what());
    } catch (const Json::exception&) {
      skip_tensor(result_, *tree_.file, name, "it is not a shape, a type and bytes");
    }
    check_tensor_count(std::ssize(result_.tensors));
  }

  LazyTensor array(const Json& node, const std::string& name) const {
    const Json& fields = node.at(kExtensionKey);
    const std::string type_name = fields.at(1);
    const auto type = std::ranges::find(all_dtypes(), type_name, &DTypeInfo::long_name);
    if (type == all_dtypes().end() || type->encoding.bits < 8 || is_block_type(type->dtype))
      fail("type {} is not supported", in_quotes(type_name));
    const StoredElements stored{type->dtype, shape_in(fields.at(0))};
    const Payload* bytes = tree_.payload_at(fields.at(2));
    if (bytes == nullptr || bytes->count != packed_bytes(stored.dtype, element_count(stored.shape)))
      fail("its bytes do not fit {} {}", type->name, shape_text(stored.shape));
    return elements_at(tree_.file, bytes->offset, stored, name);
  }

  // Over 1 GiB, an array is flattened and cut up.
  LazyTensor split_array(const Json& node, const std::string& name) const {
    std::vector<LazyTensor> chunks;
    int64_t count = 0;
    for (const Json* chunk : items_of(node.at("chunks"))) {
      const LazyTensor& added = chunks.emplace_back(array(*chunk, name));
      if (added.layout.rank() != 1 || added.dtype != chunks.front().dtype)
        fail("its chunks are not vectors of one type");
      count += added.layout.count();
    }
    const Shape shape = shape_in(node.at("shape"));
    if (chunks.empty() || count != element_count(shape))
      fail("its chunks have {}, which is not {}", counted(count, "value"), shape_text(shape));
    return apply_view(joined(chunks, 0, chunks.front().dtype, Order::row_major), View({count}).reshape(shape));
  }

  const JsonTree& tree_;
  TensorFile result_{"flax"};
};

}  // namespace

TensorFile read_flax(const JsonTree& tree) { return FlaxReader(tree).run(); }

}  // namespace tensorloupe
