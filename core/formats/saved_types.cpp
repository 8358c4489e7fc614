#include "core/formats/saved_types.h"

#include <map>

#include "core/base/text.h"
#include "core/store/rebuilds.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

bool is_stored_as(const LazyTensor& tensor, DType dtype) {
  return tensor.dtype == dtype && holds_whole_blocks(dtype, tensor.layout);
}

// As llama.cpp does, this leaves a model's vectors alone.
void quantize_matrices(TensorFile& file, DType dtype, std::vector<std::string>& notes) {
  int64_t left_alone = 0;
  for (NamedTensor& named : file.tensors) {
    LazyTensor& tensor = named.tensor;
    const bool suits = tensor.layout.rank() > 1 && rows_are_whole_blocks(dtype, tensor.layout.shape) &&
                       info(tensor.dtype).encoding.kind == Kind::floating;
    if (!suits && file.tensors.size() > 1) {
      ++left_alone;
    } else if (!is_stored_as(tensor, dtype)) {
      tensor = in_context("tensor " + in_quotes(named.name), [&] { return converted(tensor, dtype); });
    }
  }
  if (left_alone == 0) return;
  const std::string rule = fmt("{} is for float matrices whose rows are a multiple of {} long", dtype_name(dtype),
                               block_type(dtype).elements);
  if (left_alone == std::ssize(file.tensors)) fail("{}, and there are none", rule);
  notes.push_back(
      fmt("{} of {} kept their type: {}", with_commas(left_alone), counted(std::ssize(file.tensors), "tensor"), rule));
}

}  // namespace

DType with_whole_byte_integers(DType dtype) {
  if (dtype == DType::i4 || dtype == DType::i2) return DType::i8;
  return dtype == DType::u4 || dtype == DType::u2 ? DType::u8 : value_type(dtype);
}

void settle_types(TensorFile& file, std::optional<DType>& wanted, HeldAs held_as, std::vector<std::string>& notes) {
  if (wanted && is_block_type(*wanted)) {
    if (held_as(*wanted) != wanted) fail("only .gguf files hold {}", dtype_name(*wanted));
    quantize_matrices(file, *wanted, notes);
    wanted.reset();
  }
  std::map<std::pair<DType, DType>, int64_t> widened;
  for (NamedTensor& named : file.tensors) {
    LazyTensor& tensor = named.tensor;
    DType dtype = wanted ? value_type(tensor.dtype) : held_as(tensor.dtype);
    if (is_block_type(dtype) && !is_stored_as(tensor, dtype)) dtype = DType::f32;
    if (dtype == tensor.dtype) continue;
    if (!wanted) ++widened[{tensor.dtype, dtype}];
    tensor = converted(tensor, dtype);
  }
  for (const auto& [types, count] : widened) {
    notes.push_back(fmt("saved {} of type {} as {}, with the same values", counted(count, "tensor"),
                        dtype_name(types.first), dtype_name(types.second)));
  }
}

}  // namespace tensorloupe
