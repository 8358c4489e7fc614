#include "core/formats/quantized/families.h"

#include <algorithm>
#include <array>

#include "core/base/names.h"

namespace tensorloupe::quantized {
namespace {

struct Sign {
  std::string_view name;
  std::string_view scheme;
};

// Names that are only ever given to a layer's codes.
constexpr auto kCodeNames = std::to_array<Sign>({{"qweight", "a variant of GPTQ or AWQ"},
                                                 {"weight_packed", "compressed-tensors"},
                                                 {"_weight_qdata", "torchao"},
                                                 {"q_weight", "MLC or EXL2"},
                                                 {"W_q", "HQQ"},
                                                 {"trellis", "EXL3"}});
constexpr auto kCodeSuffixes = std::to_array<Sign>({{"_blocks", "MXFP4"},
                                                    {"._data._data", "quanto"},
                                                    {"._data", "quanto"},
                                                    {"_packed", "compressed-tensors"},
                                                    {"_qdata", "torchao"}});
constexpr auto kRelativeNames = std::to_array<Sign>({{"weight_global_scale", "NVFP4"},
                                                     {"weight_scale_2", "NVFP4"},
                                                     {"biases", "MLX affine"},
                                                     {"qscale_weight", "Mistral's FP8"},
                                                     {"codebooks", "AQLM"}});

bool may_hold_codes(DType dtype) {
  const Encoding& type = info(dtype).encoding;
  if (type.kind == Kind::floating) return type.bits <= 8 && dtype != DType::f8_e8m0;
  return (type.kind == Kind::signed_integer || type.kind == Kind::unsigned_integer) && type.bits <= 32;
}

bool is_about_scales(std::string_view word) { return mentions(word, {"scale", "absmax", "scb", "codebook", "quant"}); }

bool is_about_packing(std::string_view word) {
  return is_about_scales(word) || mentions(word, {"zero", "g_idx", "shape", "format", "perm", "groups"});
}

bool is_about_activations(std::string_view word) {
  return mentions(word, {"input", "output", "_act", "act_", "activation", "kv_"}) ||
         is_one_of(word, {"k_scale", "v_scale"});
}

}  // namespace

std::optional<Family> Family::of(const NamedTensor& named, const Model& model) {
  const std::string_view name = named.name;
  const std::string_view last = name.substr(name.rfind('.') + 1);
  if (!may_hold_codes(named.tensor.dtype) || named.tensor.layout.count() < 2 || is_about_packing(last))
    return std::nullopt;
  const auto* code_name = std::ranges::find(kCodeNames, last, &Sign::name);
  const auto* suffix = std::ranges::find_if(kCodeSuffixes, [&](const Sign& sign) { return name.ends_with(sign.name); });
  // A layer has one weight, but a module may hold several stacks, each with its own scales.
  const bool has_own_layer = code_name != kCodeNames.end() || last == "weight" || last == "codes";
  const bool has_suffix = !has_own_layer && suffix != kCodeSuffixes.end();
  Family family{std::string(name.substr(0, name.size() - (has_own_layer ? last.size()
                                                          : has_suffix  ? suffix->name.size()
                                                                        : 0)))};
  if (code_name != kCodeNames.end()) family.likely_scheme = code_name->scheme;
  if (has_suffix) family.likely_scheme = suffix->scheme;

  // Past this many, they are a file's unrelated arrays rather than one layer's.
  constexpr size_t kMostNeighbours = 256;
  const std::span<const std::string_view> near =
      model.names_from(has_own_layer ? family.prefix : family.prefix + (mentions(last, {"_data"}) ? "." : "_"));
  bool has_scales = false;
  for (const std::string_view other : near.first(near.size() > kMostNeighbours && !has_own_layer ? 0 : near.size())) {
    const std::string_view word = other.substr(family.prefix.size());
    const bool is_ours = has_own_layer ? word.find('.') == std::string_view::npos || word.starts_with("weight.")
                                       : is_about_packing(word);
    if (other == name || !is_ours || word == "bias" || mentions(word, {"lora"})) continue;
    (is_about_activations(word) ? family.in_laws : family.relatives).emplace_back(other);
    has_scales = has_scales || (is_about_scales(word) && !is_about_activations(word));
    if (const auto* sign = std::ranges::find(kRelativeNames, word, &Sign::name); sign != kRelativeNames.end())
      family.likely_scheme = sign->scheme;
    if (named.tensor.dtype == DType::i8 && model.find(other)->dtype == DType::f8_e8m0) family.likely_scheme = "MXFP4";
  }
  // Its scales may be in a shard that was not opened.
  const auto is_marked = [&] {
    return last == "weight" && named.tensor.layout.rank() > 1 &&
           (!model.markers().method.empty() || model.markers().layers.contains(family.prefix));
  };
  return has_scales || code_name != kCodeNames.end() || is_marked() ? std::optional(family) : std::nullopt;
}

}  // namespace tensorloupe::quantized
