#include "core/analysis/compare/explain.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/analysis/compare/residual.h"
#include "core/base/text.h"
#include "core/compute/element_jobs.h"
#include "core/compute/picking.h"

namespace tensorloupe {
namespace {

std::string rearrangement_text(const Alignment& alignment) {
  std::vector<std::string> steps;
  if (alignment.axes.size() == 2) steps.emplace_back("transposed");
  if (alignment.axes.size() > 2) {
    steps.push_back(fmt("transposed (B.permute({}) has A's order)",
                        join(std::vector<int64_t>(alignment.axes.begin(), alignment.axes.end()), ", ")));
  }
  if (alignment.heads > 0) {
    steps.push_back(fmt("row-permuted for {} ({} rotary order)", counted(alignment.heads, "head"),
                        alignment.b_interleaves ? "GGUF's" : "Hugging Face's"));
  } else if (!alignment.rows.empty()) {
    steps.push_back(fmt("row-permuted ({} moved)", counted(alignment.moved_rows(), "row")));
  }
  return join(steps, " and ");
}

std::string shape_message(const Tensor& a, const Tensor& b) {
  const std::string shapes = fmt("B is {}, but A is {}", shape_text(b.layout.shape), shape_text(a.layout.shape));
  if (a.layout.count() == 0 || b.layout.count() == 0) return shapes + ".";
  // Rounding and quantizing leave less than this.
  constexpr double kAlike = 0.2;
  const auto likeness = [&](const Tensor& ours, const Tensor& theirs, std::string_view how) -> std::string {
    const PairSums sums = sum_pair(ours, theirs);
    if (sums.differing == 0) return fmt("{}; {} the values are the same.", shapes, how);
    return sums.relative_error() < kAlike && sums.nonfinite == 0
               ? fmt("{}; {} the values differ by {}.", shapes, how, percent_text(sums.relative_error()))
               : shapes + ".";
  };
  if (a.layout.count() == b.layout.count()) {
    const std::optional<Layout> reshaped = b.layout.reshaped(a.layout.shape);
    const std::optional<Layout> other_way = a.layout.reshaped(b.layout.shape);
    if (reshaped) return likeness(a, b.with_layout(*reshaped), "reshaped,");
    return other_way ? likeness(a.with_layout(*other_way), b, "reshaped,") : shapes + ".";
  }
  if (a.layout.rank() != b.layout.rank()) return shapes + ".";
  return likeness(a.with_layout(common_corner(a.layout, b.layout.shape)),
                  b.with_layout(common_corner(b.layout, a.layout.shape)), "where they overlap,");
}

}  // namespace

std::string_view verdict_name(Verdict verdict) {
  constexpr std::array kNames{"identical", "renamed", "rounded",       "quantized", "transposed", "rows_permuted",
                              "scaled",    "changed", "shape_differs", "missing",   "added"};
  return kNames.at(static_cast<size_t>(verdict));
}

std::string percent_text(double share) {
  if (!std::isfinite(share)) return "∞";
  return share < 9.995 ? short_real(100 * share, 3) + "%" : short_real(share, 3) + "×";
}

std::string cosine_text(double cosine) { return std::isnan(cosine) ? "" : fmt("{:.6f}", cosine); }

std::string largest_error_text(const PairSums& sums) {
  return sums.nonfinite > 0 ? "NaN/Inf" : short_real(sums.largest_error, 3);
}

Explanation explain(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  const std::optional<Aligned> aligned = align(a, b, tolerance);
  if (!aligned) return {.verdict = Verdict::shape_differs, .message = shape_message(a, b)};
  Explanation result{.alignment = aligned->alignment, .sums = aligned->sums};
  if (aligned->sums.differing > 0) result.worst = unravel(aligned->sums.telling_position(), a.layout.shape);
  const std::string residual = describe_residual(a, aligned->b, result);
  if (result.alignment.is_plain()) {
    result.message = residual.empty() ? "The values are the same." : fmt("B is {}.", residual);
    if (aligned->may_be_permuted && result.verdict == Verdict::changed)
      result.message += " It has too many rows to rule out that they are in another order.";
    return result;
  }
  result.verdict = result.alignment.axes.empty() ? Verdict::rows_permuted : Verdict::transposed;
  result.message =
      fmt("B is {}, and {}.", rearrangement_text(result.alignment), residual.empty() ? "otherwise the same" : residual);
  return result;
}

LazyTensor lazy_difference(const LazyTensor& a, const LazyTensor& b) {
  const DType dtype = real_type_for(a.dtype) == DType::f64 ? DType::f64 : real_type_for(b.dtype);
  // In the order of a's memory.
  const std::vector<int> order = a.layout.axes_in_memory_order();
  const std::array sides{std::pair(a.dtype, a.layout.permuted(order)), std::pair(b.dtype, b.layout.permuted(order))};
  const Layout dense = Layout::dense(sides.front().second.shape);
  const auto subtract = [=](std::span<const Storage> inputs, const Stretch& output) {
    for_each_box(output, dtype, dense, [&](const Slab& box, const Tensor& elements) {
      for (size_t i = 0; i < sides.size(); ++i) {
        const Tensor side{inputs[i], sides[i].first, sides[i].second};
        const Tensor values = readable(slab_in_memory(side, box, elements.device()));
        run_job(elements.device(),
                {SubtractJob{ValueReader(values), RealArray(elements), i == 0}, values.layout.count()});
      }
    });
  };
  return {LazyStorage::made(memory_bytes(dtype, dense.count()), {a.storage, b.storage},
                            {subtract, element_size(dtype), !lie_alike(a.layout, b.layout)}),
          dtype, dense_like(a.layout)};
}

}  // namespace tensorloupe
