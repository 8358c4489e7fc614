#include "core/formats/saved_types.h"

#include <map>

#include "core/base/names.h"
#include "core/store/rebuilds.h"
#include "core/tensor/block_types.h"
#include "core/tensor/casting.h"

namespace tensorloupe {
namespace {

bool is_stored_as(const LazyTensor& tensor, DType dtype) {
  return tensor.dtype == dtype && holds_whole_blocks(dtype, tensor.layout);
}

// What its quantizer converts. Its kernels abort on other types for the rest: norms, routers, positions, kernels.
bool llama_cpp_converts(const NamedTensor& named) {
  const Shape& shape = named.tensor.layout.shape;
  const bool is_matrix = shape.size() > 1 && element_count(shape) > shape.back();
  const bool is_small_mixer = mentions(named.name, {"time_mix_"}) &&
                              mentions(named.name, {"_first.", "_w0.", "_w1.", "_w2.", "_v0.", "_v1.", "_v2.", "_a0.",
                                                    "_a1.", "_a2.", "_g1.", "_g2.", "_lerp"});
  return is_matrix && named.name.ends_with("weight") && !is_small_mixer &&
         !mentions(named.name, {"_norm.weight", "ffn_gate_inp", "altup", "laurel", "per_layer_model_proj",
                                "position_embd", "token_types", "ssm_conv1d", "shortconv.conv.", "attn_rel_b.",
                                "sam.pos_embd", "sam.neck.", "sam.net_", ".rel_pos", ".patch_embd", ".patch_merger"});
}

// As llama.cpp does, this leaves a model's vectors alone.
void quantize_matrices(TensorFile& file, DType dtype, std::vector<std::string>& notes) {
  int64_t left_alone = 0;
  for (NamedTensor& named : file.tensors) {
    if (named.keeps_type) continue;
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
  if (left_alone == std::ranges::count(file.tensors, false, &NamedTensor::keeps_type))
    fail("{}, and there are none", rule);
  notes.push_back(
      fmt("{} of {} kept their type: {}", with_commas(left_alone), counted(std::ssize(file.tensors), "tensor"), rule));
}

}  // namespace

DType with_whole_byte_integers(DType dtype) {
  if (dtype == DType::i4 || dtype == DType::i2) return DType::i8;
  return dtype == DType::u4 || dtype == DType::u2 ? DType::u8 : value_type(dtype);
}

DType with_whole_byte_types(DType dtype) {
  const DType wider = with_whole_byte_integers(dtype);
  return info(wider).encoding.bits < 8 ? DType::f8_e4m3 : wider;
}

DType with_numpy_types(DType dtype) {
  dtype = with_whole_byte_integers(dtype);
  return info(dtype).numpy_name.empty() ? DType::f32 : dtype;
}

bool holds_every_value(DType wide, DType narrow) {
  if (wide == narrow || narrow == DType::boolean) return !is_block_type(wide) || wide == narrow;
  if (is_block_type(wide) || (is_complex(narrow) && !is_complex(wide))) return false;
  const Encoding& to = info(part_type(wide)).encoding;
  const Encoding& from = info(part_type(narrow)).encoding;
  if (is_integer(from) && is_integer(to)) {
    return largest_magnitude(to, true) >= largest_magnitude(from, true) &&
           largest_magnitude(to, false) >= largest_magnitude(from, false);
  }
  if (to.kind != Kind::floating || to.specials != Specials::ieee) return false;
  if (is_integer(from)) return from.bits <= to.mantissa_bits + 1;
  return to.bits >= from.bits && to.exponent_bits >= from.exponent_bits && to.mantissa_bits >= from.mantissa_bits;
}

void spare_for_llama_cpp(TensorFile& file, DType wanted, std::vector<std::string>& notes) {
  // It takes f32 anywhere, and a file without an architecture is not one of its models.
  if (!file.metadata.contains("general.architecture") || wanted == DType::f32 || file.tensors.size() < 2) return;
  int64_t spared = 0;
  for (NamedTensor& named : file.tensors) {
    if (named.keeps_type || llama_cpp_converts(named)) continue;
    named.keeps_type = true;
    spared += named.tensor.dtype == wanted ? 0 : 1;
  }
  if (spared > 0) {
    notes.push_back(fmt("{} kept their type, as llama.cpp needs of vectors, routers, positions and the like",
                        counted(spared, "tensor")));
  }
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
    const bool takes_wanted = wanted && !named.keeps_type;
    DType dtype = takes_wanted ? value_type(tensor.dtype) : held_as(tensor.dtype);
    if (is_block_type(dtype) && !is_stored_as(tensor, dtype)) dtype = DType::f32;
    if (dtype == tensor.dtype) continue;
    if (!takes_wanted) ++widened[{tensor.dtype, dtype}];
    tensor = converted(tensor, dtype);
  }
  for (const auto& [types, count] : widened) {
    notes.push_back(fmt("saved {} of type {} as {}, with the same values", counted(count, "tensor"),
                        dtype_name(types.first), dtype_name(types.second)));
  }
}

}  // namespace tensorloupe
