#include "core/analysis/quantize/quantizing.h"

#include <algorithm>
#include <numeric>

#include "core/analysis/compare/explain.h"
#include "core/analysis/pass.h"
#include "core/analysis/pass_runner.h"
#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/compute/block_rounding.h"
#include "core/compute/cpu/ggml.h"
#include "core/compute/element_jobs.h"
#include "core/compute/memory.h"
#include "core/compute/picking.h"
#include "core/compute/quantized.h"
#include "core/compute/statistics.h"
#include "core/compute/streaming.h"
#include "core/compute/summarize.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

int checked_axis(const QuantScheme& scheme, const Shape& shape) {
  const auto rank = static_cast<int>(shape.size());
  if (scheme.axis < -rank || scheme.axis >= rank) fail("shape {} has no axis {}", shape_text(shape), scheme.axis);
  return scheme.axis < 0 ? scheme.axis + rank : scheme.axis;
}

int64_t group_size(const QuantScheme& scheme, int64_t length) {
  return scheme.group > 0 ? std::min(*scheme.group, length) : length;
}

// Where the result lies, and how to fill it.
struct Plan {
  DType dtype;
  Layout layout;
  int64_t elements;
  int64_t block;
  std::function<void(const Tensor& from, const Tensor& to)> write;
};

// `lines` has the grouped axis last.
void round_groups(const Tensor& lines, const Tensor& out, const QuantScheme& scheme, int64_t group) {
  const Tensor source = readable(lines);
  const int64_t length = lines.layout.shape.back();
  const int64_t count = lines.layout.count();
  // A NaN must not take its whole group with it.
  const Tensor finite = compute_statistics(source).finite() == count ? source : scaled_copy(source, 1);
  const auto bound = [&](Summary summary) {
    return summarize(finite, lines.layout.rank() - 1, Bins::of_size(1, 0, count / length),
                     Bins::of_size(group, 0, length), summary);
  };
  // Levels about zero need only the bound that is farther from it.
  const Tensor least = bound(scheme.has_zero_point ? Summary::min : Summary::extreme);
  const Tensor greatest = scheme.has_zero_point ? bound(Summary::max) : least;
  const Encoding& type = info(scheme.has_levels() ? DType::i8 : scheme.dtype).encoding;
  const double top_level = scheme.is_nf4 ? 1
                           : scheme.integer_bits == 0
                               ? decode(type, largest_finite_code(type))
                               : static_cast<double>(low_mask(scheme.integer_bits - (scheme.has_zero_point ? 0 : 1)));
  if (length % group != 0) zero(out.storage);
  run_job(out.device(), {GroupRoundingJob{ValueReader(source), length, group, divide_up(length, group),
                                          reinterpret_cast<const double*>(least.storage.data()),
                                          reinterpret_cast<const double*>(greatest.storage.data()), type, top_level,
                                          scheme.has_zero_point, scheme.is_nf4, RealArray(out)},
                         count});
}

Plan plan_for(DType dtype, const Shape& shape, const QuantScheme& scheme) {
  scheme.check();
  if (info(dtype).encoding.kind != Kind::floating) fail("{} is not a floating-point type", dtype_name(dtype));
  if (element_count(shape) == 0) fail("it has no elements");
  if (!scheme.has_groups()) {
    if (is_block_type(scheme.dtype)) check_whole_blocks(scheme.dtype, shape);
    return {scheme.dtype, Layout::dense(shape), element_count(shape), 0, cast_elements};
  }
  const int axis = checked_axis(scheme, shape);
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  const int64_t group = group_size(scheme, shape[axis]);
  // Each group is a stretch of memory, so that its borders are found as a block type's are.
  Layout layout{shape, Shape(shape.size()), 0};
  int64_t stride = 1;
  for (auto next = order.rbegin(); next != order.rend(); ++next) {
    layout.strides[*next] = stride;
    stride *= *next == axis ? divide_up(shape[axis], group) * group : shape[*next];
  }
  return {real_type_for(dtype), layout, stride, group, [scheme, order, group](const Tensor& from, const Tensor& to) {
            round_groups(from.with_layout(from.layout.permuted(order)), to, scheme, group);
          }};
}

void fill(const Plan& plan, const Tensor& from, const Storage& output) {
  if (is_block_type(plan.dtype)) zero(output);  // Its blocks are decoded before they are written.
  plan.write(from, {output, plan.dtype, plan.layout});
}

Tensor quantized(const Tensor& tensor, const QuantScheme& scheme) {
  const Plan plan = plan_for(tensor.dtype, tensor.layout.shape, scheme);
  const Tensor result = allocate_tensor(tensor.device(), plan.dtype, {plan.elements}).with_layout(plan.layout);
  fill(plan, tensor, result.storage);
  return where_decodable(result);
}

std::vector<Slab> slabs_of_whole_groups(const Layout& layout, const QuantScheme& scheme, int64_t most) {
  if (layout.rank() == 0) return {Slab{}};
  const int axis = scheme.has_groups() ? checked_axis(scheme, layout.shape) : layout.rank() - 1;
  const int64_t length = layout.shape[axis];
  const int64_t group = scheme.has_groups() ? group_size(scheme, length) : kLargestBlock;
  const int64_t step = divide_up(most, group) * group;
  std::vector<Slab> slabs;
  for (Slab slab : slabs_of_whole_lines(layout, axis, most)) {
    for (; slab.origin[axis] < length; slab.origin[axis] += step) {
      slab.shape[axis] = std::min(step, length - slab.origin[axis]);
      slabs.push_back(slab);
    }
  }
  return slabs;
}

// ggml refuses some values, and has the words for that.
bool rounds_on_gpu(const Tensor& tensor, const QuantScheme& scheme) {
  if (tensor.device() == Device::cpu || scheme.has_groups() || !can_round_as(scheme.dtype)) return false;
  const Statistics statistics = compute_statistics(tensor);
  return statistics.finite() == statistics.count &&
         std::max(-statistics.min.value(), statistics.max.value()) <= cpu::largest_value(scheme.dtype);
}

// Some lines at a time, since the work takes several times their memory.
PairSums quantizing_error(const Tensor& tensor, const QuantScheme& scheme) {
  const int64_t at_once = int64_t{1} << (tensor.device() == Device::cpu ? 21 : 26);
  const Shape& shape = tensor.layout.shape;
  const int64_t most = is_streamed(tensor.storage) ? std::min(at_once, 8 * slab_elements(tensor)) : at_once;
  const std::vector<Slab> slabs = slabs_of_whole_groups(tensor.layout, scheme, most);
  PairSums total;
  for (const Slab& slab : slabs) {
    const ProgressScope scope(&slab - slabs.data(), 1, std::ssize(slabs));
    const Tensor original = slab_in_memory(tensor, slab, tensor.device());
    const Tensor result =
        rounds_on_gpu(original, scheme) ? rounded_as(scheme.dtype, original) : quantized(original, scheme);
    merge_slab(total, sum_pair(original, result), slab, shape);
  }
  return total;
}

}  // namespace

QuantScheme QuantScheme::named(std::string_view name) {
  const std::string lower = lower_case(name);
  if (lower == "fp8") return {DType::f8_e4m3};
  if (lower == "nf4") return {.is_nf4 = true, .group = 64};
  for (int bits = 2; bits <= 8; ++bits) {
    if (lower == fmt("int{}", bits) || lower == fmt("i{}", bits)) return {.integer_bits = bits};
  }
  std::vector<std::string> names;
  for (const DTypeInfo& type : all_dtypes()) {
    if (type.encoding.kind != Kind::floating || type.encoding.bits > 32 || type.dtype == DType::f8_e8m0) continue;
    if (type.name == lower) return {type.dtype};
    names.emplace_back(type.name);
  }
  for (const BlockType& type : kBlockTypes) {
    if (!cpu::has_quantizer(type.dtype)) continue;
    if (type.name == lower) return {type.dtype};
    names.emplace_back(type.name);
  }
  fail("cannot quantize as {}; choose int2 to int8, nf4, fp8, or one of {}", in_quotes(name), join(names, ", "));
}

std::string QuantScheme::name() const {
  return is_nf4 ? "nf4" : integer_bits > 0 ? fmt("int{}", integer_bits) : std::string(dtype_name(dtype));
}

bool QuantScheme::has_blocks() const { return !has_levels() && is_block_type(dtype); }

std::string QuantScheme::text() const {
  if (!has_groups()) return name();
  return fmt("{}{}, {} along {}", name(), has_zero_point ? " with zero points" : "",
             group > 0 ? fmt("groups of {}", *group) : "one scale", axis == -1 ? "each row" : fmt("axis {}", axis));
}

void QuantScheme::check() const {
  if (group < 0 && group) fail("a group cannot have {} values", *group);
  if (integer_bits > 0) return;
  if (has_zero_point) fail("only int2 to int8 take a zero point");
  if (has_blocks() && (group || axis != -1))
    fail("{} has its own blocks, of {} along the last axis", name(), block_type(dtype).elements);
  if (!group && axis != -1) fail("an axis needs groups: {} is otherwise not scaled", name());
}

double QuantScheme::bits_per_value(const Shape& shape) const {
  if (has_blocks()) return 8.0 * block_type(dtype).bytes / block_type(dtype).elements;
  const double bits = is_nf4 ? 4 : integer_bits > 0 ? integer_bits : info(dtype).encoding.bits;
  if (!has_groups() || element_count(shape) == 0) return bits;
  const int64_t length = shape[checked_axis(*this, shape)];
  return bits + (has_zero_point || is_nf4 ? 32.0 : 16.0) *
                    static_cast<double>(divide_up(length, group_size(*this, length))) / static_cast<double>(length);
}

Quantized lazy_quantized(const LazyTensor& tensor, const QuantScheme& scheme) {
  const Plan plan = plan_for(tensor.dtype, tensor.layout.shape, scheme);
  const auto make = [plan, scheme, dtype = tensor.dtype, layout = tensor.layout](std::span<const Storage> inputs,
                                                                                 const Stretch& output) {
    const Tensor from{inputs.front(), dtype, layout};
    if (output.bytes.bytes == memory_bytes(plan.dtype, plan.elements)) return fill(plan, from, output.bytes);
    zero(output.bytes);
    for_each_box(output, plan.dtype, plan.layout, [&](const Slab& box, const Tensor& elements) {
      copy_elements(quantized(slab_in_memory(from, box, elements.device()), scheme), elements);
    });
  };
  const Recipe recipe = scheme.has_groups()
                            ? Recipe{make, memory_bytes(plan.dtype, plan.block), !lie_alike(tensor.layout, plan.layout)}
                            : casting_recipe(tensor.dtype, tensor.layout, plan.dtype, plan.layout);
  return {
      {LazyStorage::made(memory_bytes(plan.dtype, plan.elements), {tensor.storage}, recipe), plan.dtype, plan.layout},
      plan.block};
}

std::array<std::string, 5> QuantReport::figures() const {
  const auto count = static_cast<double>(std::max<int64_t>(sums.finite + sums.nonfinite, 1));
  return {percent_text(sums.relative_error()), short_real(sums.largest_error, 3), with_commas(sums.flushed),
          percent_text(static_cast<double>(sums.flushed) / count), with_commas(sums.nonfinite)};
}

std::vector<std::vector<QuantReport>> try_quantizing(std::span<const NamedTensor> tensors,
                                                     std::span<const QuantScheme> schemes, TensorCache& cache) {
  for (const QuantScheme& scheme : schemes) scheme.check();
  std::vector reports(schemes.size(), std::vector<QuantReport>(tensors.size()));
  const auto tensor_of = [&](size_t index) { return &tensors[index].tensor; };
  run_pass(cache, tensors.size(), tensor_of, [&](size_t index, PassLoaders& loaders) {
    const LazyTensor& tensor = tensors[index].tensor;
    for (size_t number = 0; number < schemes.size(); ++number) {
      const ProgressScope scope(static_cast<int64_t>(number), 1, std::ssize(schemes));
      QuantReport& report = reports[number][index];
      report.tensor = index;
      try {
        plan_for(tensor.dtype, tensor.layout.shape, schemes[number]);  // Refuses before anything is read.
        report.sums = quantizing_error(loaders.front().load(tensor), schemes[number]);
      } catch (const OutOfMemory&) {
        throw;
      } catch (const Error& error) {
        report.skipped = error.what();
      }
    }
  });
  return reports;
}

}  // namespace tensorloupe
