#include "core/formats/quantized/code_rows.h"

#include <numeric>

#include "core/base/text.h"
#include "core/compute/element_jobs.h"
#include "core/compute/memory.h"
#include "core/formats/quantized/unpacking.h"
#include "core/store/tensor_cache.h"
#include "core/tensor/element.h"

namespace tensorloupe::quantized {
namespace {

LazyTensor reshaped(const LazyTensor& tensor, const Shape& shape) {
  return apply_view(tensor, View(tensor.layout.shape).reshape(shape));
}

std::vector<float> level_table(CodeRows::Levels levels, int bits) {
  using enum CodeRows::Levels;
  std::vector<float> table(size_t{1} << bits);
  for (uint64_t code = 0; code < table.size(); ++code) {
    table[code] = static_cast<float>(levels == whole_numbers ? static_cast<double>(code)
                                     : levels == twos_complement
                                         ? static_cast<double>(sign_extended(code, bits))
                                         : Element{levels == e2m1 ? DType::f4_e2m1 : DType::f8_e4m3, code}.value());
  }
  return table;
}

std::vector<int32_t> checked_groups(const Tensor& group_of, int64_t groups) {
  std::vector<int64_t> positions(group_of.layout.count());
  std::iota(positions.begin(), positions.end(), 0);
  std::vector<int32_t> checked;
  for (const double group : values_at(in_memory(group_of), positions)) {
    if (group != std::clamp(group, 0.0, static_cast<double>(groups - 1)))
      fail("g_idx names group {}, but there are {}", group, groups);
    checked.push_back(static_cast<int32_t>(group));
  }
  return checked;
}

std::string as_f32_text(double value) { return to_text(Element::nearest(DType::f32, value)); }

}  // namespace

LazyTensor CodeRows::values() const {
  if (shape.empty() || element_count(shape) == 0 || group < 1 || bits < 1 || bits > 8)
    fail("it would have shape {}, in groups of {} with {}", shape_text(shape), group, counted(bits, "bit"));
  const int64_t columns = shape.back();
  const int64_t rows = element_count(shape) / columns;
  const int64_t groups = divide_up(columns, group);
  const LazyTensor bytes = as_bytes(codes);
  const int64_t pitch = bytes.layout.count() / rows;
  if (pitch * rows != bytes.layout.count() || pitch < divide_up(columns * bits, 8))
    fail("{} do not hold {} codes of {}", counted(bytes.layout.count(), "byte"), shape_text(shape),
         counted(bits, "bit"));

  std::vector parts{reshaped(bytes, {rows, pitch})};
  const auto add = [&](const std::optional<LazyTensor>& part, std::string_view role, const Shape& wanted) -> size_t {
    if (!part) return 0;
    if (part->layout.count() != element_count(wanted))
      fail("its {} have shape {}, where {} would fit", role, shape_text(part->layout.shape), shape_text(wanted));
    parts.push_back(reshaped(*part, wanted));
    return parts.size() - 1;
  };
  const std::array by_group{add(scales, "scales", {rows, groups}), add(zero_points, "zero points", {rows, groups}),
                            add(biases, "biases", {rows, groups})};
  const size_t order = add(group_of_column, "groups", {columns});
  const CodeRowsJob pattern{.pitch = pitch,
                            .bits = bits,
                            .is_high_first = is_high_first,
                            .group = group,
                            .groups = groups,
                            .usual_zero_point = usual_zero_point};
  const auto unpack = [pattern, by_group, order, table = level_table(levels, bits)](
                          std::span<const Tensor> stored, const Slab& box, const Tensor& out) {
    const Device device = out.device();
    const auto rows_of = [&](int64_t width) { return Slab{{box.origin[0], 0}, {box.shape[0], width}}; };
    const Tensor packed = on_device(slab_in_memory(stored[0], rows_of(pattern.pitch), device), device);
    const Tensor dense = packed.layout.is_dense(Order::row_major) ? packed : dense_copy(packed);
    std::vector<Tensor> kept;
    const auto floats = [&](size_t part) -> const float* {
      return part == 0 ? nullptr
                       : floats_in(kept.emplace_back(floats_of(stored[part], rows_of(pattern.groups), device)));
    };
    const std::vector<int32_t> group_of =
        order == 0 ? std::vector<int32_t>() : checked_groups(stored[order], pattern.groups);
    const Storage uploaded_groups = upload(device, std::as_bytes(std::span(group_of)));
    const Storage uploaded_levels = upload(device, std::as_bytes(std::span(table)));
    CodeRowsJob job = pattern;
    job.codes = reinterpret_cast<const uint8_t*>(dense.storage.data()) + dense.layout.offset;
    job.levels = reinterpret_cast<const float*>(uploaded_levels.data());
    job.scales = floats(by_group[0]);
    job.zero_points = floats(by_group[1]);
    job.biases = floats(by_group[2]);
    job.group_of = order == 0 ? nullptr : reinterpret_cast<const int32_t*>(uploaded_groups.data());
    job.first_column = box.origin[1];
    job.columns = box.shape[1];
    job.run = run_length(device);
    job.out = floats_in(out);
    run_job(device, {job, box.shape[0] * divide_up(job.columns, job.run), job.run});
  };
  return reshaped(unpacked_by_boxes({rows, columns}, parts, unpack), shape);
}

std::string CodeRows::terms_at(const Index& index) const {
  const auto code = static_cast<size_t>(value_at(
      CodeRows{.shape = shape, .codes = codes, .bits = bits, .group = group, .is_high_first = is_high_first}.values(),
      index));
  const int64_t row = Layout::dense(shape).offset_of(index) / shape.back();
  const auto flat_value = [](const LazyTensor& part, int64_t position) {
    return value_at(part, unravel(position, part.layout.shape));
  };
  const int64_t own_group =
      group_of_column ? static_cast<int64_t>(flat_value(*group_of_column, index.back())) : index.back() / group;
  const auto of_group = [&](const std::optional<LazyTensor>& part, double otherwise) {
    return part ? flat_value(*part, row * divide_up(shape.back(), group) + own_group) : otherwise;
  };
  const double bias = of_group(biases, 0);
  return fmt("code {}: {}{}", code,
             terms_text(level_table(levels, bits).at(code), of_group(zero_points, usual_zero_point),
                        of_group(scales, 1), false),
             bias == 0 ? "" : fmt(" {} {}", bias < 0 ? "−" : "+", as_f32_text(std::abs(bias))));
}

double value_at(const LazyTensor& tensor, const Index& index) {
  return read_element(
             TensorCache(Device::cpu, TensorCache::Limits{0, kCpuSlab}).open(tensor, TensorCache::Use::in_part), index)
      .value();
}

std::string terms_text(double level, double zero_point, double scale, bool divides) {
  const std::string steps =
      zero_point == 0 ? as_f32_text(level) : fmt("({} − {})", as_f32_text(level), as_f32_text(zero_point));
  return divides ? fmt("{} / scale {}", steps, as_f32_text(scale)) : fmt("scale {} × {}", as_f32_text(scale), steps);
}

}  // namespace tensorloupe::quantized
