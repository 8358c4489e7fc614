#include "core/analysis/explain.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/analysis/change_shape.h"
#include "core/analysis/finding.h"
#include "core/analysis/levels.h"
#include "core/analysis/pass.h"
#include "core/base/text.h"
#include "core/compute/element_jobs.h"
#include "core/compute/memory.h"
#include "core/compute/picking.h"

namespace tensorloupe {
namespace {

double value_at_position(const Tensor& tensor, int64_t position) {
  return values_at(tensor, std::span(&position, 1)).front();
}

struct Rounding {
  DType dtype;
  bool truncates = false;
};

// One element rules nearly every type out, so that at most a pass or two is needed.
std::optional<Rounding> find_rounding(const Tensor& a, const Tensor& b, int64_t position) {
  if (is_complex(a.dtype) || is_complex(b.dtype)) {
    if (a.dtype != DType::c128) return std::nullopt;
    const Tensor narrowed = allocate_tensor(a.device(), DType::c64, a.layout.shape);
    cast_elements(a, narrowed);
    return sum_pair(narrowed, b).differing == 0 ? std::optional(Rounding{DType::c64}) : std::nullopt;
  }
  const double before = value_at_position(a, position);
  const double after = value_at_position(b, position);
  std::vector<DType> types{b.dtype};  // Of two types that both fit, the one it has is the likelier.
  for (const DTypeInfo& type : all_dtypes()) {
    if (type.encoding.kind == Kind::floating && type.encoding.bits >= 8 && type.dtype != b.dtype)
      types.push_back(type.dtype);
  }
  for (const DType dtype : types) {
    if (is_block_type(dtype) || !same_value(Element::nearest(dtype, before).value(), after)) continue;
    const Tensor rounded = allocate_tensor(a.device(), dtype, a.layout.shape, a.layout.nearest_order());
    cast_elements(a, rounded);
    if (sum_pair(rounded, b).differing == 0) return Rounding{dtype};
  }
  if (a.dtype != DType::f32 || float_from_bits(Element::nearest(DType::f32, before).bits & 0xFFFF0000) != after)
    return std::nullopt;
  const Tensor upper_halves{a.storage, DType::bf16, part_layout(a.layout, ComplexPart::imaginary)};
  return sum_pair(upper_halves, b).differing == 0 ? std::optional(Rounding{DType::bf16, true}) : std::nullopt;
}

// Finds what is left once the two are aligned. Each test returns whether it has settled the matter.
class Remainder {
 public:
  Remainder(const Tensor& a, const Tensor& b, Explanation& result)
      : a_(a), b_(b), sums_(*result.sums), result_(result) {}

  // A clause such as "rounded to bf16".
  std::string describe() {
    if (sums_.differing == 0) return "";
    if (!is_rounded() && !(sums_.nonfinite == 0 && (is_shifted_or_scaled() || is_quantized()))) describe_change();
    return clause_;
  }

 private:
  bool settle(Verdict verdict, std::string clause) {
    result_.verdict = verdict;
    clause_ = std::move(clause);
    return true;
  }

  std::string flushed_text(const PairSums& sums) const {
    return sums.flushed == 0 ? "" : fmt(", which flushed {} to zero", counted(sums.flushed, "value"));
  }

  bool is_rounded() {
    if (!holds_reals(a_.dtype) && !holds_reals(b_.dtype)) return false;
    for (const bool is_reversed : {false, true}) {
      const auto rounding = find_rounding(is_reversed ? b_ : a_, is_reversed ? a_ : b_, sums_.telling_position());
      // Any type rounds small enough values to nothing but zeros.
      if (!rounding || ((is_reversed ? sums_.aa : sums_.bb) == 0 && sums_.nonfinite == 0)) continue;
      result_.rounded_to = rounding->dtype;
      const std::string how =
          fmt("{} to {}", rounding->truncates ? "truncated" : "rounded", dtype_name(rounding->dtype));
      if (is_reversed) return settle(Verdict::rounded, "the finer original of A, which is " + how);
      return settle(Verdict::rounded,
                    how + (sums_.nonfinite > 0 ? fmt(", where {} overflowed", counted(sums_.nonfinite, "value"))
                                               : flushed_text(sums_)));
    }
    return false;
  }

  // Either must leave under a fifth of the error. Near-constant values fit both, so the better fit wins.
  bool is_shifted_or_scaled() {
    constexpr double kMostLeft = 0.2 * 0.2;
    constexpr int64_t kFewest = 3;
    if (sums_.finite < kFewest || sums_.bb == 0) return false;
    const double shift = sums_.sum_d / static_cast<double>(sums_.finite);
    const double after_shift = sums_.dd - shift * sums_.sum_d;
    const double growth = sums_.aa > 0 ? sums_.ad / sums_.aa : 0;
    const double after_scale = sums_.dd - growth * sums_.ad;
    if (after_shift < kMostLeft * sums_.dd && after_scale > 1e-12 * sums_.dd && after_shift < after_scale / 2)
      return settle(Verdict::changed, "shifted by " + short_real(shift / sums_.scale));
    // Shrinking to almost nothing leaves little of the error, whatever the values become. So does one huge value.
    const double cosine = sums_.cosine();
    if (after_scale >= kMostLeft * sums_.dd || cosine * cosine < 0.75 || 2 * sums_.differing < sums_.finite - zeros())
      return false;
    result_.factor = std::abs(1 + growth) > 1e-4 ? 1 + growth : std::copysign(std::sqrt(sums_.bb / sums_.aa), cosine);
    const int digits = std::clamp(3 - static_cast<int>(std::floor(std::log10(std::abs(growth)))), 4, 15);
    return settle(Verdict::scaled, "scaled by " + short_real(*result_.factor, digits));
  }

  int64_t zeros() const {
    return a_.layout.count() -
           find_matches(a_, {ValueTest::For::finite_from, std::numeric_limits<double>::denorm_min()}, 0).count;
  }

  bool is_quantized() {
    // Even three levels, scaled to each block's peak, keep more than this.
    constexpr double kLeastCosine = 0.5;
    const double growth = std::sqrt(sums_.bb / sums_.aa);
    if (!(sums_.cosine() > kLeastCosine) || growth < 0.6 || growth > 1.5 || is_complex(a_.dtype) ||
        is_complex(b_.dtype))
      return false;
    if (is_rounded_to_levels(a_, b_, sums_.worst)) return settle(Verdict::quantized, "quantized" + flushed_text(sums_));
    return is_rounded_to_levels(b_, a_, sums_.worst) &&
           settle(Verdict::quantized, "the finer original of A, which is quantized");
  }

  void describe_change() {
    const int64_t count = a_.layout.count();
    std::string clause = "changed";
    if (sums_.nonfinite > 0) {
      clause = fmt("changed, with NaN or infinity on one side in {}", counted(sums_.nonfinite, "place"));
    } else if (sums_.bb == 0 || sums_.aa == 0) {
      clause = sums_.bb == 0 ? "all zero" : "no longer all zero";
    } else if (sums_.flushed == sums_.differing) {
      clause = fmt("changed by setting {} to zero", counted(sums_.flushed, "value"));
    } else if (2 * sums_.differing <= count) {
      clause = fmt("changed in {} of {}", with_commas(sums_.differing), counted(count, "value"));
    } else if (count >= 64 && std::abs(sums_.cosine()) < 0.2) {
      settle(Verdict::changed, "unrelated to A");
      return;
    }
    if (a_.layout.rank() == 2 && !is_complex(a_.dtype) && !is_complex(b_.dtype) && sums_.nonfinite == 0) {
      const ChangeShape shape(a_, b_);
      if (!shape.rows.empty() && 2 * std::ssize(shape.rows) <= a_.layout.shape.front()) {
        clause += fmt(", in row{} {}", shape.rows.size() > 1 ? "s" : "", list_text(shape.rows));
      } else if (shape.rank && clause == "changed") {
        result_.rank = shape.rank;
        clause += fmt(" by an update of rank {}, as when a LoRA is merged", *shape.rank);
      }
    }
    settle(Verdict::changed, clause);
  }

  const Tensor& a_;
  const Tensor& b_;
  const PairSums& sums_;
  Explanation& result_;
  std::string clause_;
};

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
    int64_t moved = 0;
    for (int64_t row = 0; row < std::ssize(alignment.rows); ++row) moved += alignment.rows[row] != row ? 1 : 0;
    steps.push_back(fmt("row-permuted ({} moved)", counted(moved, "row")));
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

Explanation explain(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  const std::optional<Aligned> aligned = align(a, b, tolerance);
  if (!aligned) return {.verdict = Verdict::shape_differs, .message = shape_message(a, b)};
  Explanation result{.alignment = aligned->alignment, .sums = aligned->sums};
  if (aligned->sums.differing > 0) result.worst = unravel(aligned->sums.telling_position(), a.layout.shape);
  const std::string remainder = Remainder(a, aligned->b, result).describe();
  if (result.alignment.is_plain()) {
    result.message = remainder.empty() ? "The values are the same." : fmt("B is {}.", remainder);
    return result;
  }
  result.verdict = result.alignment.axes.empty() ? Verdict::rows_permuted : Verdict::transposed;
  result.message = fmt("B is {}, and {}.", rearrangement_text(result.alignment),
                       remainder.empty() ? "otherwise the same" : remainder);
  return result;
}

LazyTensor lazy_difference(const LazyTensor& a, const LazyTensor& b) {
  const DType dtype = real_type_for(a.dtype) == DType::f64 ? DType::f64 : real_type_for(b.dtype);
  const Layout layout = Layout::dense(a.layout.shape);
  const auto piece = [&](const LazyTensor& tensor, bool only_copies) -> LazyStorage::Piece {
    return {tensor.storage, [from = tensor.dtype, old = tensor.layout, dtype, layout, only_copies](
                                const Storage& input, const Storage& output) {
              const Tensor source = readable({input, from, old});
              run_job(output.device, {SubtractJob{ValueReader(source), RealArray({output, dtype, layout}), only_copies},
                                      layout.count()});
            }};
  };
  return {LazyStorage::assembled(memory_bytes(dtype, layout.count()), {piece(a, true), piece(b, false)}), dtype,
          layout};
}

}  // namespace tensorloupe
