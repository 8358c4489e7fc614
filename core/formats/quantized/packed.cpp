// GPTQ and AWQ: a few bits a weight, packed into 32-bit words, with a scale and a zero point for each group of inputs.
#include <bit>
#include <cmath>

#include "core/base/names.h"
#include "core/base/portable.h"
#include "core/compute/element_jobs.h"
#include "core/compute/host_values.h"
#include "core/formats/quantized/schemes.h"
#include "core/formats/quantized/unpacking.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe::quantized {
namespace {

enum Part : uint8_t { kCodes, kZeros, kScales, kGroups };

// GPTQ's first format stores each zero point less one. GPTQModel subtracts from whole words, so a field may borrow.
enum class Zeros : uint8_t { as_they_are, less_one, less_one_by_word, planar };

struct Packing {
  bool is_awq = false;
  int64_t bits = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t groups = 0;
  int64_t group_size = 0;
};

Packing packing_of(std::span<const LazyTensor> parts, std::optional<int64_t> stated_group) {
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
  if (packing.is_awq ? packing.bits != 4 : (packing.bits < 2 || packing.bits > 4) && packing.bits != 8)
    fail("its shapes are those of neither GPTQ nor AWQ's GEMM variant");
  expect_shape(parts[kZeros], "qzeros", {packing.groups, divide_up(packing.outputs * packing.bits, 32)});
  if (packing.is_awq) expect_shape(parts[kCodes], "qweight", {packing.inputs, divide_up(packing.outputs, 8)});

  packing.group_size = divide_up(packing.inputs, packing.groups);
  const auto fits = [&](int64_t size) { return divide_up(packing.inputs, size) == packing.groups; };
  const auto power = static_cast<int64_t>(std::bit_ceil<uint64_t>(packing.group_size));
  if (packing.groups > 1 && fits(power)) packing.group_size = power;
  if (stated_group > 0 && fits(*stated_group)) packing.group_size = *stated_group;
  if (parts.size() > kGroups) {
    expect_shape(parts[kGroups], "g_idx", {packing.inputs});
  } else if (!fits(packing.group_size)) {
    fail("{} do not fit {}", counted(packing.groups, "group"), counted(packing.inputs, "input"));
  }
  return packing;
}

Zeros zeros_of(const Packing& packing, const Markers& markers) {
  const std::string& variant = markers.variant;
  const bool is_auto_round = is_one_of(markers.method, {"auto-round", "auto_round"});
  if (!is_auto_round && !is_one_of(markers.method, {"", packing.is_awq ? "awq" : "gptq"}))
    fail("its config names the method {}, but its shapes are {}'s", in_quotes(markers.method),
         packing.is_awq ? "AWQ" : "GPTQ");
  if (markers.bits.value_or(packing.bits) != packing.bits)
    fail("its config says {}, but its shapes say {}", counted(*markers.bits, "bit"), packing.bits);
  if (const std::optional<int64_t> group = markers.group_size;
      group && !markers.differs_by_layer && (group < 0 ? packing.groups > 1 : group != packing.group_size))
    fail("its config gives the group size {}, but it has {}", *group, counted(packing.groups, "group"));

  if (packing.is_awq && (is_auto_round ? variant == "auto_round:auto_awq" : is_one_of(variant, {"", "gemm"})))
    return Zeros::as_they_are;
  const bool is_first_format = is_auto_round ? variant == "auto_round:auto_gptq" : is_one_of(variant, {"", "gptq"});
  if (!packing.is_awq && is_first_format) {
    if (!markers.is_from_gptqmodel) return Zeros::less_one;
    if (packing.bits == 3) fail("GPTQModel's versions store 3-bit zero points in different ways");
    return Zeros::less_one_by_word;
  }
  // The planar format differs only where a word is not whole fields.
  if (!packing.is_awq && variant == "gptq_p" && packing.bits == 3) {
    if (packing.inputs % 32 != 0 || packing.outputs % 32 != 0) fail("its planes are not whole");
    return Zeros::planar;
  }
  const bool is_plain = is_one_of(variant, {"gptq_v2", "auto_round", "auto_round:gptqmodel", "gptq_p"});
  if (packing.is_awq || !is_plain) fail("its config says {}, which is packed in another way", in_quotes(variant));
  return Zeros::as_they_are;
}

LazyTensor decode(std::span<const LazyTensor> parts, std::optional<int64_t> stated_group, Zeros stored_zeros) {
  const Packing packing = packing_of(parts, stated_group);
  if (stored_zeros == Zeros::planar && packing.inputs * 3 != parts[kCodes].layout.shape[0] * 32)
    fail("its planes are not whole");
  const auto unpack = [packing, stored_zeros](std::span<const Tensor> stored, const Slab& box, const Tensor& out) {
    const auto& [is_awq, bits, inputs, outputs, groups, group_size] = packing;
    const Device device = out.device();
    std::vector<int32_t> group_of;
    for (const double group : stored.size() > kGroups
                                  ? values_at(in_memory(stored[kGroups]), scattered_positions(inputs, inputs))
                                  : std::vector<double>()) {
      if (group != std::clamp(group, 0.0, static_cast<double>(groups - 1)))
        fail("g_idx names group {}, but there are {}", group, groups);
      group_of.push_back(static_cast<int32_t>(group));
    }
    const auto words_of = [&](const Tensor& part, const Slab& slab) {
      const Tensor loaded = on_device(slab_in_memory(part, slab, device), device);
      return loaded.layout.is_dense(Order::row_major) ? loaded : dense_copy(loaded);
    };
    const auto first_of = [](const Tensor& part) {
      return reinterpret_cast<const uint32_t*>(part.storage.data()) + part.layout.offset;
    };

    const int64_t rows_in_word = is_awq ? 8 : 1;
    const int64_t first_word = box.origin[0] / rows_in_word;
    const int64_t words = divide_up(box.origin[0] + box.shape[0], rows_in_word) - first_word;
    const Tensor codes = words_of(stored[kCodes], {{0, first_word}, {stored[kCodes].layout.shape[0], words}});
    const Tensor zeros = words_of(stored[kZeros], Slab::all_of(stored[kZeros].layout.shape));
    const Tensor scales = floats_of(stored[kScales], {{0, box.origin[0]}, {groups, box.shape[0]}}, device);
    const Storage uploaded = upload(device, std::as_bytes(std::span(group_of)));
    const int64_t run = run_length(device);
    run_job(device, {GroupedCodesJob{first_of(codes), first_word, words, first_of(zeros), zeros.layout.shape[1],
                                     stored_zeros == Zeros::less_one_by_word ? UINT32_MAX / ((1U << bits) - 1) : 0,
                                     stored_zeros == Zeros::less_one ? 1U : 0U, floats_in(scales),
                                     group_of.empty() ? nullptr : reinterpret_cast<const int32_t*>(uploaded.data()),
                                     group_size, is_awq, stored_zeros == Zeros::planar, static_cast<int>(bits),
                                     box.origin[0], box.shape[0], box.origin[1], box.shape[1], run, floats_in(out)},
                     box.shape[0] * divide_up(box.shape[1], run), run});
  };
  return unpacked_by_boxes({packing.outputs, packing.inputs}, parts, unpack, true);
}

// With no config, only the values tell GPTQ's two formats apart: weights average zero, and the wrong format puts them
// a whole step lower.
void check_first_format_fits(std::span<const LazyTensor> parts, const Packing& packing) {
  constexpr int64_t kMostRows = 256;
  constexpr double kLeastShift = 0.75;
  constexpr double kLeastDeviations = 5;
  const Tensor weight = TensorCache(Device::cpu, 0).open(decode(parts, std::nullopt, Zeros::less_one));
  const HostValues<float> value(weight);
  const HostValues<float> scale(TensorCache(Device::cpu, 0).open(lazy_dense_copy(parts[kScales], Order::row_major)));
  std::vector<double> shifts;
  for (int64_t row = 0; row < std::min(packing.outputs, kMostRows); ++row) {
    double sum = 0;
    double step = 0;
    for (int64_t input = 0; input < packing.inputs; ++input) sum += value[row * packing.inputs + input];
    for (int64_t group = 0; group < packing.groups; ++group) step += scale[group * packing.outputs + row];
    shifts.push_back(sum / static_cast<double>(packing.inputs) / step * static_cast<double>(packing.groups));
  }
  const auto count = static_cast<double>(shifts.size());
  double mean = 0;
  double variance = 0;
  for (const double shift : shifts) mean += shift / count;
  for (const double shift : shifts) variance += (shift - mean) * (shift - mean) / count;
  if (-mean > std::max(kLeastShift, kLeastDeviations * std::sqrt(variance / count)))
    fail("no config says which format it has, and its values do not fit the first; put config.json beside it");
}

}  // namespace

std::optional<Decoding> match_gptq_or_awq(const NamedTensor& named, const Model& model) {
  constexpr std::string_view kSuffix = "qweight";
  if (!named.name.ends_with(kSuffix)) return std::nullopt;
  const std::string layer = named.name.substr(0, named.name.size() - kSuffix.size());
  Decoding decoding{layer + "weight", "", {named.name, layer + "qzeros", layer + "scales"}};
  if (model.find(layer + "g_idx") != nullptr) decoding.parts.push_back(layer + "g_idx");
  const std::vector<LazyTensor> parts = model.parts_of(decoding);
  const Markers& markers = model.markers();
  const Packing packing = packing_of(parts, markers.group_size);
  const Zeros zeros = zeros_of(packing, markers);
  decoding.scheme = fmt("{}, {} bits, groups of {}",
                        packing.is_awq                ? "AWQ"
                        : zeros == Zeros::planar      ? "GPTQ, planar"
                        : zeros == Zeros::as_they_are ? "GPTQ v2"
                                                      : "GPTQ",
                        packing.bits, packing.group_size);
  if (!packing.is_awq && !markers.was_found()) {
    model.settle_once([&] { check_first_format_fits(parts, packing); });
    decoding.scheme += "; v1, since no config says";
  }
  decoding.decode = [group = markers.group_size, zeros](auto given) { return decode(given, group, zeros); };
  decoding.factor_part = kScales;
  decoding.tuned_bits = static_cast<int>(packing.bits);
  decoding.group = packing.group_size;
  return decoding;
}

}  // namespace tensorloupe::quantized
