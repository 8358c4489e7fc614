#include "core/analysis/compare/residual.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/compare/levels.h"
#include "core/analysis/finding.h"
#include "core/analysis/pass.h"
#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/compute/complex.h"
#include "core/compute/memory.h"
#include "core/compute/picking.h"
#include "core/compute/streaming.h"
#include "core/compute/value_reader.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

double value_at_position(const Tensor& tensor, int64_t position) {
  return values_at(tensor, std::span(&position, 1)).front();
}

struct Rounding {
  DType dtype;
  bool truncates = false;
  std::optional<DType> via;
};

Tensor cast_to(DType dtype, const Tensor& tensor) {
  Tensor result = allocate_tensor(tensor.device(), dtype, tensor.layout.shape, tensor.layout.nearest_order());
  cast_elements(tensor, result);
  return result;
}

// A slab at a time, which takes little memory and stops at the first difference.
bool rounds_to(const Tensor& a, const Tensor& b, const Rounding& rounding) {
  constexpr int64_t kMostElements = int64_t{1} << 24;
  const std::vector<Slab> slabs = slabs_of(dense_like(a.layout), kMostElements, 0);
  return std::ranges::all_of(slabs, [&](const Slab& slab) {
    const ProgressScope scope(&slab - slabs.data(), 1, std::ssize(slabs));
    const Tensor part = a.with_layout(slab.within(a.layout));
    const Tensor rounded = cast_to(rounding.dtype, rounding.via ? cast_to(*rounding.via, part) : part);
    return sum_pair(rounded, b.with_layout(slab.within(b.layout))).differing == 0;
  });
}

// Of two types that both fit, the one that b has is the likelier. A few values may fit a coarse type by chance.
std::vector<DType> likely_types(const Tensor& b) {
  constexpr int64_t kFewestForCoarse = 8;
  std::vector<DType> types;
  if (!is_block_type(b.dtype)) types.push_back(b.dtype);
  for (const DTypeInfo& type : all_dtypes()) {
    const Encoding& encoding = type.encoding;
    if (encoding.kind == Kind::floating && encoding.mantissa_bits > 0 && type.dtype != b.dtype &&
        encoding.bits >= (b.layout.count() < kFewestForCoarse ? 16 : 8))
      types.push_back(type.dtype);
  }
  return types;
}

// One element rules nearly every type out, so that at most a pass or two is needed.
std::optional<Rounding> find_rounding(const Tensor& a, const Tensor& b, int64_t position) {
  if (is_complex(a.dtype) || is_complex(b.dtype)) {
    if (a.dtype != DType::c128) return std::nullopt;
    return rounds_to(a, b, {DType::c64}) ? std::optional(Rounding{DType::c64}) : std::nullopt;
  }
  const double before = value_at_position(a, position);
  const double after = value_at_position(b, position);
  for (const std::optional<DType> via : {std::optional<DType>(), {DType::f16}, {DType::bf16}}) {
    const double halfway = via ? Element::nearest(*via, before).value() : before;
    for (const DType dtype : likely_types(b)) {
      // By way of another type, only the 16-bit ones are usual.
      if (via && (via == dtype || info(dtype).encoding.bits != 16 || a.dtype == via)) continue;
      if (!same_value(Element::nearest(dtype, halfway).value(), after)) continue;
      if (rounds_to(a, b, {dtype, false, via})) return Rounding{dtype, false, via};
    }
  }
  if (a.dtype != DType::f32 || float_from_bits(Element::nearest(DType::f32, before).bits & 0xFFFF0000) != after)
    return std::nullopt;
  const Tensor upper_halves{a.storage, DType::bf16, part_layout(a.layout, ComplexPart::imaginary)};
  return sum_pair(upper_halves, b).differing == 0 ? std::optional(Rounding{DType::bf16, true}) : std::nullopt;
}

// Two roundings of one original. Rounding the finer again need not give the coarser, but only where it is a tie.
bool are_rounded_alike(const Tensor& half, const Tensor& brain, const PairSums& sums) {
  constexpr double kSmallestHalf = 0x1p-24;
  if (half.dtype != DType::f16 || brain.dtype != DType::bf16 || sums.relative_error() > 0x1p-8 ||
      sum_pair(half, brain, {0x1p-8, kSmallestHalf}).beyond_tolerance > 0)
    return false;
  const Tensor again = derived_tensor(half, DType::bf16, half.layout.shape,
                                      [](const Tensor& source, const Slab& box, const Tensor& out) {
                                        cast_elements(source.with_layout(box.within(source.layout)), out);
                                      });
  return sums.dd <=
         sum_pair(half, again).dd * (1 + 1e-6) + static_cast<double>(sums.finite) * kSmallestHalf * kSmallestHalf;
}

double bits_of(DType dtype) {
  return is_block_type(dtype) ? 8.0 * block_type(dtype).bytes / block_type(dtype).elements : kInfinity;
}

std::string lines_text(const ChangedLines& lines, int rank) {
  const bool are_several = lines.indices.size() > 1;
  const std::string which =
      rank == 2
          ? fmt("in {}{} {}", lines.axis == 0 ? "row" : "column", are_several ? "s" : "", list_text(lines.indices))
          : fmt("at {} {} of axis {}", are_several ? "indices" : "index", list_text(lines.indices), lines.axis);
  return lines.largest_elsewhere == 0
             ? which
             : fmt("{}, and elsewhere by at most {}", which, short_real(lines.largest_elsewhere, 2));
}

// Finds what is left once the two are aligned. Each test returns whether it has settled the matter.
class Residual {
 public:
  Residual(const Tensor& a, const Tensor& b, const Tensor& stored_b, Explanation& result)
      : a_(a), b_(b), stored_b_(stored_b), sums_(*result.sums), result_(result) {}

  void describe() {
    if (sums_.differing == 0 || is_rounded()) return;
    if (sums_.nonfinite > 0 || !(is_mapped() || fits_quantizer() || is_shifted() || is_scaled() || is_quantized()))
      describe_change();
  }

 private:
  static constexpr double kMostLeft = 0.2 * 0.2;  // A scale or shift must leave under a fifth of the error.
  static constexpr int64_t kFewestToFit = 3;

  bool settle(Verdict verdict, std::string clause) {
    result_.residual = verdict;
    result_.clause = std::move(clause);
    return true;
  }

  bool settle_quantized(bool is_reversed) {
    result_.a_is_coarser = is_reversed;
    return settle(Verdict::quantized,
                  is_reversed ? "the finer original of A, which is quantized" : "quantized" + flushed_text(sums_));
  }

  bool is_mapped() {
    // Both maps move values of the usual sizes by a good part of themselves.
    if (sums_.largest_error < 0.5) return false;
    result_.map = find_value_map(a_, b_);
    return result_.map && settle(Verdict::changed, result_.map->text());
  }

  bool fits_quantizer() {
    if (is_complex(a_.dtype) || is_complex(b_.dtype) || (!is_block_type(a_.dtype) && !is_block_type(stored_b_.dtype)))
      return false;
    // Two runs of a quantizer agree on all or on little.
    if (a_.dtype == stored_b_.dtype && 4 * sums_.differing < sums_.finite) return false;
    const bool is_reversed = bits_of(a_.dtype) < bits_of(stored_b_.dtype);
    result_.fit =
        is_reversed ? fit_quantizer(b_, a_) : fit_quantizer(a_arranged_as_b(a_, result_.alignment), stored_b_);
    if (!result_.fit || !result_.fit->objection.empty()) return false;
    return settle_quantized(is_reversed);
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
      result_.a_is_coarser = is_reversed;
      const std::string how =
          fmt("{} to {}{}", rounding->truncates ? "truncated" : "rounded",
              rounding->via ? fmt("{} and then ", dtype_name(*rounding->via)) : "", dtype_name(rounding->dtype));
      if (is_reversed) return settle(Verdict::rounded, "the finer original of A, which is " + how);
      return settle(Verdict::rounded,
                    how + (sums_.nonfinite > 0 ? fmt(", where {} overflowed", counted(sums_.nonfinite, "value"))
                                               : flushed_text(sums_)));
    }
    if (sums_.nonfinite > 0) return false;
    const Tensor as_stored = in_stored_type();
    if (!are_rounded_alike(a_, as_stored, sums_) && !are_rounded_alike(as_stored, a_, sums_)) return false;
    result_.rounded_to = stored_b_.dtype;
    return settle(Verdict::rounded,
                  fmt("rounded to {} where A is rounded to {}", dtype_name(stored_b_.dtype), dtype_name(a_.dtype)));
  }

  // Reordering widens the 16-bit types.
  Tensor in_stored_type() const {
    const bool are_twins =
        std::ranges::is_permutation(std::array{a_.dtype, stored_b_.dtype}, std::array{DType::f16, DType::bf16});
    return are_twins && b_.dtype != stored_b_.dtype ? cast_to(stored_b_.dtype, b_) : b_;
  }

  // The factor that fits best, less 1.
  double growth() const { return sums_.aa > 0 ? sums_.ad / sums_.aa : 0; }
  double left_after_scaling() const { return sums_.dd - growth() * sums_.ad; }

  // Near-constant values fit a scale too, so the shift must fit better.
  bool is_shifted() {
    if (sums_.finite < kFewestToFit || sums_.bb == 0) return false;
    const double shift = sums_.sum_d / static_cast<double>(sums_.finite);
    const double left = sums_.dd - shift * sums_.sum_d;
    return left < kMostLeft * sums_.dd && left_after_scaling() > 1e-12 * sums_.dd && left < left_after_scaling() / 2 &&
           settle(Verdict::changed, "shifted by " + short_real(shift / sums_.scale));
  }

  bool is_scaled() {
    // Shrinking to almost nothing leaves little of the error, whatever the values become.
    const double cosine = sums_.cosine();
    const double noise = 1 - cosine * cosine;
    if (sums_.finite < kFewestToFit || !(noise < 0.25) || growth() == 0) return false;
    const bool explains_most = left_after_scaling() < kMostLeft * sums_.dd;
    // Quantizing shrinks values by about the square of its error. By chance, a whole block may be off together.
    const double blocks = static_cast<double>(sums_.finite) / 32;
    const bool is_beyond_noise = std::abs(growth()) > 4 * noise + 4 * std::sqrt(noise / blocks);
    // One huge value fits a scale too.
    if ((!explains_most && !is_beyond_noise) || 2 * sums_.differing < sums_.finite - zeros()) return false;
    const double factor =
        std::abs(1 + growth()) > 1e-4 ? 1 + growth() : std::copysign(std::sqrt(sums_.bb / sums_.aa), cosine);
    std::string besides;
    if (noise > 1e-12 && !is_complex(a_.dtype) && !is_complex(b_.dtype)) {
      const Tensor scaled = scaled_copy(a_, factor);
      const PairSums rest = sum_pair(scaled, b_);
      // bf16 is the coarsest type that products are usually kept in.
      const bool is_mere_rounding = rest.largest_error <= rest.peak / 256 && rest.relative_error() < 0.002;
      const bool is_quantized = !is_mere_rounding && find_levels(scaled, b_, rest.worst).has_value();
      if (!explains_most && !is_quantized) return false;
      if (is_quantized) besides = ", and quantized";
      if (!is_quantized && !is_mere_rounding) {
        besides = fmt(", and differs by {} besides, most at {}", percent_text(rest.relative_error()),
                      index_text(unravel(rest.worst, a_.layout.shape)));
      }
    } else if (!explains_most) {
      return false;
    }
    result_.factor = factor;
    const int digits = std::clamp(3 - static_cast<int>(std::floor(std::log10(std::abs(growth())))), 4, 15);
    return settle(Verdict::scaled, fmt("scaled by {}{}", short_real(factor, digits), besides));
  }

  int64_t zeros() const {
    return a_.layout.count() -
           find_matches(a_, {ValueTest::For::finite_from, std::numeric_limits<double>::denorm_min()}, 0).count;
  }

  bool is_quantized() {
    // Even three levels, scaled to each block's peak, keep more than this.
    constexpr double kLeastCosine = 0.5;
    const double ratio = std::sqrt(sums_.bb / sums_.aa);
    if (result_.fit || (is_block_type(a_.dtype) && a_.dtype == stored_b_.dtype) || !(sums_.cosine() > kLeastCosine) ||
        ratio < 0.5 || ratio > 2 || is_complex(a_.dtype) || is_complex(b_.dtype))
      return false;
    std::optional<Levels> levels = find_levels(a_, b_, sums_.worst);
    const bool is_reversed = !levels;
    if (is_reversed) levels = find_levels(b_, a_, sums_.worst);
    if (!levels) return false;
    result_.keeps_order = levels->keep_order;
    return settle_quantized(is_reversed);
  }

  // Empty if the sums show nothing special.
  std::string change_by_sums() const {
    const int64_t count = a_.layout.count();
    if (sums_.nonfinite > 0)
      return fmt("changed, with NaN or infinity on one side in {}", counted(sums_.nonfinite, "place"));
    if (sums_.bb == 0 || sums_.aa == 0) return sums_.bb == 0 ? "all zero" : "no longer all zero";
    if (sums_.flushed == sums_.differing) return fmt("changed by setting {} to zero", counted(sums_.flushed, "value"));
    return 2 * sums_.differing <= count
               ? fmt("changed in {} of {}", with_commas(sums_.differing), counted(count, "value"))
               : "";
  }

  void describe_change() {
    const int64_t count = a_.layout.count();
    const std::string by_sums = change_by_sums();
    std::string clause = by_sums.empty() ? "changed" : by_sums;
    const bool has_shape = !is_complex(a_.dtype) && !is_complex(b_.dtype) && sums_.nonfinite == 0 && sums_.bb > 0;
    if (has_shape) result_.lines = changed_lines(a_, b_, sums_);
    if (result_.lines) {
      clause += (by_sums.empty() ? " " : ", ") + lines_text(*result_.lines, a_.layout.rank());
    } else if (by_sums.empty() && count >= 64 && std::pow(sums_.largest_error * sums_.scale, 2) > sums_.dd / 4) {
      clause = "changed, and a few huge values hide how";
    } else if (by_sums.empty() && count >= 64 && std::abs(sums_.cosine()) < 0.2) {
      clause = "unrelated to A";
    } else if (by_sums.empty() && has_shape && sums_.relative_error() < 0.05 && share_codes(a_, b_)) {
      clause = "changed in its scales but hardly in its codes, as when quantizing again erases a merged update";
    } else if (has_shape && sums_.aa > 0 && a_.layout.rank() == 2 && 50 * sums_.differing > count &&
               sums_.flushed < sums_.differing && !result_.fit) {
      result_.rank = rank_of_change(a_, b_);
      if (result_.rank) clause = fmt("changed by an update of rank {}, as when a LoRA is merged", *result_.rank);
    }
    if (clause == "changed" && result_.fit) clause = "changed beyond quantizing, since " + result_.fit->objection;
    settle(Verdict::changed, clause);
  }

  const Tensor& a_;
  const Tensor& b_;
  const Tensor& stored_b_;
  const PairSums& sums_;
  Explanation& result_;
};

}  // namespace

void describe_residual(const Tensor& a, const Tensor& b, const Tensor& stored_b, Explanation& result) {
  Residual(a, b, stored_b, result).describe();
}

}  // namespace tensorloupe
