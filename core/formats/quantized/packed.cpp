// GPTQ and AWQ: a few bits a weight, packed into 32-bit words, with a scale and a zero point for each group of inputs.
#include <bit>

#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/compute/host_values.h"
#include "core/formats/quantized/schemes.h"

namespace tensorloupe::quantized {
namespace {

enum Part : uint8_t { kCodes, kZeros, kScales, kGroups };

struct Packing {
  bool is_awq = false;
  int64_t bits = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t groups = 0;
  int64_t group_size = 0;
};

// Field `index` of words that lie `stride` apart. Three-bit fields run from one word into the next.
uint32_t field(const uint32_t* words, int64_t stride, int64_t index, int64_t bits) {
  const int64_t first = index * bits;
  uint64_t pair = words[first / 32 * stride];
  if (first % 32 + bits > 32) pair |= uint64_t{words[(first / 32 + 1) * stride]} << 32;
  return (pair >> (first % 32)) & ((1U << bits) - 1);
}

// A word holds the even columns first.
int64_t awq_place(int64_t column) { return column / 8 * 8 + column % 8 / 2 + 4 * (column % 2); }

Packing packing_of(std::span<const LazyTensor> parts, const Config& config) {
  for (const Part part : {kCodes, kZeros, kScales}) {
    const LazyTensor& tensor = parts[part];
    const bool has_type = part == kScales ? info(tensor.dtype).encoding.kind == Kind::floating
                                          : tensor.dtype == DType::i32 || tensor.dtype == DType::u32;
    if (!has_type || tensor.layout.rank() != 2 || tensor.layout.count() == 0)
      fail("one of its parts is {} {}", dtype_name(tensor.dtype), shape_text(tensor.layout.shape));
  }
  const Shape& codes = parts[kCodes].layout.shape;
  Packing packing{.outputs = parts[kScales].layout.shape[1], .groups = parts[kScales].layout.shape[0]};
  packing.is_awq = codes[1] != packing.outputs;
  packing.bits = parts[kZeros].layout.shape[1] * 32 / packing.outputs;
  packing.inputs = packing.is_awq ? codes[0] : codes[0] * 32 / std::max<int64_t>(packing.bits, 1);
  const bool is_known = packing.is_awq ? config.variant.empty() || config.variant == "gemm"
                                       : config.variant.empty() || config.variant.starts_with("gptq");
  if (!is_known) fail("its config says {}, which is packed in another way", in_quotes(config.variant));
  if (packing.is_awq ? packing.bits != 4 : (packing.bits < 2 || packing.bits > 4) && packing.bits != 8)
    fail("its shapes are those of neither GPTQ nor AWQ's GEMM variant");
  expect_shape(parts[kZeros], "qzeros", {packing.groups, divide_up(packing.outputs * packing.bits, 32)});
  if (packing.is_awq) expect_shape(parts[kCodes], "qweight", {packing.inputs, divide_up(packing.outputs, 8)});

  packing.group_size = divide_up(packing.inputs, packing.groups);
  const auto fits = [&](int64_t size) { return divide_up(packing.inputs, size) == packing.groups; };
  const auto power = static_cast<int64_t>(std::bit_ceil<uint64_t>(packing.group_size));
  if (packing.groups > 1 && fits(power)) packing.group_size = power;
  if (config.group_size && fits(*config.group_size)) packing.group_size = *config.group_size;
  if (parts.size() > kGroups) {
    expect_shape(parts[kGroups], "g_idx", {packing.inputs});
  } else if (!fits(packing.group_size)) {
    fail("{} do not fit {}", counted(packing.groups, "group"), counted(packing.inputs, "input"));
  }
  return packing;
}

LazyTensor decode(std::span<const LazyTensor> parts, const Config& config) {
  const Packing packing = packing_of(parts, config);
  const uint32_t zero_bias = packing.is_awq || config.variant == "gptq_v2" ? 0 : 1;
  const auto write = [packing, zero_bias](std::span<const Tensor> loaded, const Tensor& output) {
    const auto& [is_awq, bits, inputs, outputs, groups, group_size] = packing;
    std::vector<int64_t> group_of(inputs);
    const std::optional<HostValues<int64_t>> given =
        loaded.size() > kGroups ? std::optional(HostValues<int64_t>(loaded[kGroups])) : std::nullopt;
    for (int64_t input = 0; input < inputs; ++input) {
      group_of[input] = given ? (*given)[input] : input / group_size;
      if (group_of[input] < 0 || group_of[input] >= groups)
        fail("g_idx names group {}, but there are {}", group_of[input], groups);
    }
    const auto* codes = reinterpret_cast<const uint32_t*>(loaded[kCodes].storage.data());
    const auto* zeros = reinterpret_cast<const uint32_t*>(loaded[kZeros].storage.data());
    const int64_t row_words = loaded[kZeros].layout.shape[1];
    const HostValues<float> scale(loaded[kScales]);
    write_rows(output, [&](int64_t row, int64_t input) {
      const int64_t group = group_of[input];
      const int64_t place = is_awq ? awq_place(row) : row;
      const uint32_t code =
          is_awq ? field(codes + input * row_words, 1, place, bits) : field(codes + row, outputs, input, bits);
      const uint32_t zero_point = (field(zeros + group * row_words, 1, place, bits) + zero_bias) & ((1U << bits) - 1);
      return (static_cast<float>(code) - static_cast<float>(zero_point)) * scale[group * outputs + row];
    });
  };
  return made_on_host(DType::f32, {packing.outputs, packing.inputs}, {parts.begin(), parts.end()}, write);
}

}  // namespace

std::optional<Decoding> match_gptq_or_awq(const NamedTensor& named, const Model& model) {
  constexpr std::string_view kSuffix = "qweight";
  if (!named.name.ends_with(kSuffix)) return std::nullopt;
  const std::string layer = named.name.substr(0, named.name.size() - kSuffix.size());
  Decoding decoding{layer + "weight", "", {named.name, layer + "qzeros", layer + "scales"}};
  if (model.find(layer + "g_idx") != nullptr) decoding.parts.push_back(layer + "g_idx");
  const std::vector<LazyTensor> parts = model.parts_of(decoding);
  const Config& config = model.config();
  const Packing packing = packing_of(parts, config);
  decoding.scheme = fmt("{}, {} bits, groups of {}",
                        packing.is_awq                ? "AWQ"
                        : config.variant == "gptq_v2" ? "GPTQ v2"
                                                      : "GPTQ",
                        packing.bits, packing.group_size);
  if (!packing.is_awq && !config.was_found) decoding.scheme += "; v1, since no config says";
  if (!config.method.empty() && config.method != (packing.is_awq ? "awq" : "gptq"))
    decoding.scheme += fmt("; judging by the shapes, since the config says {}", in_quotes(config.method));
  decoding.decode = [config](auto given) { return decode(given, config); };
  return decoding;
}

}  // namespace tensorloupe::quantized
