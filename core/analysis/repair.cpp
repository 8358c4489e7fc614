#include "core/analysis/repair.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/analysis/finding.h"
#include "core/base/text.h"
#include "core/compute/cpu/ggml.h"
#include "core/compute/element_jobs.h"
#include "core/compute/pair_sums.h"
#include "core/compute/quantized.h"
#include "core/compute/statistics.h"
#include "core/tensor/casting.h"

namespace tensorloupe {
namespace {

// Rounding a bound to the type must not take it outside.
double representable_within(DType dtype, double bound, bool is_upper) {
  const Encoding& type = info(dtype).encoding;
  if (std::isinf(bound)) return bound;
  if (is_integer(type)) return is_upper ? std::floor(bound) : std::ceil(bound);
  const uint64_t bits = encode(type, bound);
  const double nearest = decode(type, bits);
  if (!std::isfinite(nearest)) return std::copysign(decode(type, largest_finite_code(type)), bound);
  if (is_upper ? nearest <= bound : nearest >= bound) return nearest;
  return decode(type, std::abs(nearest) > std::abs(bound) ? bits - 1 : bits + 1);
}

void mend(const Tensor& tensor, const Repair& repair) {
  const auto [low, high] = repair.bounds.value_or(std::pair(-kInfinity, kInfinity));
  if (repair.replacement || repair.factor != 1 || repair.bounds) {
    const std::vector<int> order = tensor.layout.axes_in_memory_order();
    run_job(tensor.device(),
            {MendJob{ValueWriter(tensor.with_layout(tensor.layout.permuted(order))), repair.replacement.has_value(),
                     repair.replacement.value_or(0), repair.factor, representable_within(tensor.dtype, low, false),
                     representable_within(tensor.dtype, high, true)},
             tensor.layout.count()});
  }
  if (repair.rows.empty()) return;
  std::vector<int> order(tensor.layout.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.front(), order[repair.axis]);
  const int64_t rows = tensor.layout.shape[repair.axis];
  std::vector<std::byte> is_chosen(rows);
  for (const int64_t row : repair.rows) is_chosen[row] = std::byte{1};
  const Storage marks = upload(tensor.device(), is_chosen);
  const int64_t columns = tensor.layout.count() / rows;
  run_job(tensor.device(), {AverageJob{ValueWriter(tensor.with_layout(tensor.layout.permuted(order))), rows, columns,
                                       reinterpret_cast<const uint8_t*>(marks.data())},
                            columns, rows});
}

void check_suits(DType dtype, const Shape& shape, const Repair& repair) {
  if (dtype == DType::boolean) fail("bool values cannot be repaired");
  if (is_block_type(dtype)) cpu::check_has_quantizer(dtype);
  if (is_complex(dtype) && repair.bounds) fail("complex values cannot be clamped");
  const Encoding& type = info(part_type(dtype)).encoding;
  if (repair.replacement && type.kind == Kind::floating &&
      !std::isfinite(decode(type, encode(type, *repair.replacement))))
    fail("{} cannot hold {}", dtype_name(dtype), short_real(*repair.replacement));
  if (repair.bounds && representable_within(value_type(dtype), repair.bounds->first, false) >
                           representable_within(value_type(dtype), repair.bounds->second, true))
    fail("{} has no value from {} to {}", dtype_name(dtype), repair.bounds->first, repair.bounds->second);
  if (repair.rows.empty()) return;
  if (repair.axis >= std::ssize(shape)) fail("shape {} has no axis {}", shape_text(shape), repair.axis);
  if (repair.rows.back() >= shape[repair.axis])
    fail("there is no row {} among {}", repair.rows.back(), shape[repair.axis]);
  if (std::ssize(repair.rows) == shape[repair.axis]) fail("no rows are left to take the mean of");
}

ViewChange plan_mending(const RepairTarget& target) {
  const auto& [tensor, view, repair] = target;
  repair.check();
  tensor.storage->check_whole();
  check_suits(tensor.dtype, view.shape(), repair);
  std::vector<Layout> chain = view.resolve(tensor.layout);
  // An expanded tensor repeats its elements, and each is mended once.
  Layout& layout = chain.front();
  for (int axis = 0; axis < layout.rank() && chain.size() == 1 && repair.rows.empty(); ++axis) {
    if (layout.strides[axis] == 0) layout.shape[axis] = std::min<int64_t>(layout.shape[axis], 1);
  }
  check_no_self_overlap(layout);
  const auto write = [repair = repair](const Slab&, const Tensor& values) {
    if (!is_complex(values.dtype)) return mend(values, repair);
    mend(real_parts(values), repair);
    mend(imaginary_parts(values), repair);
  };
  return {tensor.dtype, chain, write, true, !repair.rows.empty()};
}

}  // namespace

void Repair::check() const {
  if (replacement && !std::isfinite(*replacement)) fail("the replacement must be finite");
  if (!std::isfinite(factor)) fail("the factor must be finite");
  if (bounds && !(bounds->first <= bounds->second)) fail("the lower bound must not be above the upper one");
}

std::string Repair::text() const {
  std::vector<std::string> steps;
  if (replacement) steps.push_back("Replace NaN and Inf with " + short_real(*replacement));
  if (factor != 1) steps.push_back("Scale by " + short_real(factor, 7));
  if (bounds) steps.push_back(fmt("Clamp to [{}, {}]", short_real(bounds->first, 7), short_real(bounds->second, 7)));
  if (!rows.empty()) {
    steps.push_back(
        fmt("Set {}{} {} to the mean", axis == 0 ? "row" : "column", rows.size() > 1 ? "s" : "", list_text(rows)));
  }
  return join(steps, "; ");
}

LazyTensor repaired(const LazyTensor& tensor, const View& view, const Repair& repair) {
  return {repaired_together(std::array{RepairTarget{tensor, view, repair}}), tensor.dtype, tensor.layout};
}

LazyStorage::Pointer repaired_together(std::span<const RepairTarget> targets) {
  std::vector<ViewChange> steps;
  int64_t grain = 1;
  steps.reserve(targets.size());
  for (const RepairTarget& target : targets) {
    const auto is_shared = [&](const RepairTarget& other) {
      return &other != &target && other.tensor.overlaps(target.tensor);
    };
    if (!target.repair.rows.empty() && std::ranges::any_of(targets, is_shared))
      fail("the chosen tensors share memory, so their rows cannot all get their means; choose one of them");
    steps.push_back(plan_mending(target));
    grain = std::lcm(grain, steps.back().grain());
  }
  const auto make = [steps](std::span<const Storage>, const Stretch& output) {
    const Storage original = steps.size() > 1 ? copy_storage(output.bytes, output.bytes.device) : Storage();
    for (const ViewChange& step : steps) {
      if (steps.size() > 1 && !is_block_type(step.dtype)) {
        for_each_box(output, step.dtype, step.chain.front(), [&](const Slab&, const Tensor& elements) {
          copy_elements({original, step.dtype, elements.layout}, elements);
        });
      }
      step.apply(output);
    }
  };
  return LazyStorage::changed(targets.front().tensor.storage, {make, grain});
}

RepairOutcome::RepairOutcome(const Tensor& before, const Tensor& after) {
  const PairSums sums = sum_pair(before, after);
  changed = sums.differing;
  zeroed = sums.flushed;
  overflowed = 0;
  if (sums.nonfinite == 0) return;
  // The places that are finite on both sides are counted already.
  const int64_t parts = is_complex(before.dtype) ? 2 : 1;
  overflowed = std::max<int64_t>(compute_statistics(before).finite() - sums.finite / parts, 0);
}

std::vector<int64_t> parse_rows(std::string_view text, int64_t count) {
  std::vector<std::pair<int64_t, int64_t>> ranges;
  while (!trimmed(text).empty()) {
    const std::string_view item = trimmed(text.substr(0, text.find(',')));
    text.remove_prefix(std::min(text.find(','), text.size() - 1) + 1);
    const size_t colon = item.find(':');
    const auto number = [&](std::string_view part, int64_t otherwise, int64_t most) {
      const bool may_be_empty = colon != std::string_view::npos && trimmed(part).empty();
      const std::optional<int64_t> value = may_be_empty ? otherwise : parse_integer(trimmed(part));
      if (!value) fail("{} is neither a row nor a range such as 10:20", in_quotes(item));
      if (*value < -count || *value > most) fail("there is no row {} among {}", *value, count);
      return *value < 0 ? *value + count : *value;
    };
    const int64_t first = number(item.substr(0, colon), 0, count - 1);
    const int64_t end = colon == std::string_view::npos ? first + 1 : number(item.substr(colon + 1), count, count);
    ranges.emplace_back(first, end);
  }
  std::ranges::sort(ranges);
  std::vector<int64_t> rows;
  for (const auto& [first, end] : ranges) {
    for (int64_t row = rows.empty() ? first : std::max(first, rows.back() + 1); row < end; ++row) rows.push_back(row);
  }
  if (rows.empty()) fail("no rows are chosen");
  return rows;
}

std::string rows_text(const std::vector<int64_t>& rows) {
  std::vector<std::string> items;
  for (size_t first = 0, end = 0; first < rows.size(); first = end) {
    for (end = first + 1; end < rows.size() && rows[end] == rows[end - 1] + 1;) ++end;
    items.push_back(end - first > 1 ? fmt("{}:{}", rows[first], rows[end - 1] + 1) : std::to_string(rows[first]));
  }
  return join(items, ", ");
}

std::pair<double, double> parse_bounds(std::string_view text) {
  const size_t colon = text.find_first_of(":,");
  const std::optional<double> first = parse_real(trimmed(text.substr(0, colon)));
  const std::optional<double> second =
      colon == std::string_view::npos ? first : parse_real(trimmed(text.substr(colon + 1)));
  if (!first || !second) fail("{} is not a range; give LOW:HIGH, or X for -X:X", in_quotes(text));
  return {colon == std::string_view::npos ? -*first : *first, *second};
}

}  // namespace tensorloupe
