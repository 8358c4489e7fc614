#include "core/analysis/compare/residual.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/compare/change_shape.h"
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

// Finds what is left once the two are aligned. Each test returns whether it has settled the matter.
class Residual {
 public:
  Residual(const Tensor& a, const Tensor& b, Explanation& result)
      : a_(a), b_(b), sums_(*result.sums), result_(result) {}

  // A clause such as "rounded to bf16".
  std::string describe() {
    if (sums_.differing == 0) return "";
    const bool is_settled = is_rounded() || (sums_.nonfinite == 0 && (is_shifted() || is_scaled() || is_quantized()));
    if (!is_settled) describe_change();
    return clause_;
  }

 private:
  static constexpr double kMostLeft = 0.2 * 0.2;  // A scale or shift must leave under a fifth of the error.
  static constexpr int64_t kFewestToFit = 3;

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
          fmt("{} to {}{}", rounding->truncates ? "truncated" : "rounded",
              rounding->via ? fmt("{} and then ", dtype_name(*rounding->via)) : "", dtype_name(rounding->dtype));
      if (is_reversed) return settle(Verdict::rounded, "the finer original of A, which is " + how);
      return settle(Verdict::rounded,
                    how + (sums_.nonfinite > 0 ? fmt(", where {} overflowed", counted(sums_.nonfinite, "value"))
                                               : flushed_text(sums_)));
    }
    return false;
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
      const bool is_quantized = !is_mere_rounding && is_rounded_to_levels(scaled, b_, rest.worst);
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
    if (!(sums_.cosine() > kLeastCosine) || ratio < 0.5 || ratio > 2 || is_complex(a_.dtype) || is_complex(b_.dtype))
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
    } else if (count >= 64 && std::pow(sums_.largest_error * sums_.scale, 2) > sums_.dd / 4) {
      settle(Verdict::changed, "changed, and a few huge values hide how");
      return;
    } else if (count >= 64 && std::abs(sums_.cosine()) < 0.2) {
      settle(Verdict::changed, "unrelated to A");
      return;
    }
    if (a_.layout.rank() == 2 && !is_complex(a_.dtype) && !is_complex(b_.dtype) && sums_.nonfinite == 0 &&
        std::ranges::max(a_.layout.shape) <= RowSketch::kMostRows) {
      const ChangeShape shape(a_, b_);
      if (!shape.rows.empty() && 2 * std::ssize(shape.rows) <= a_.layout.shape.front()) {
        clause += fmt(", in row{} {}", shape.rows.size() > 1 ? "s" : "", list_text(shape.rows));
      } else if (2 * sums_.differing <= count) {
        const auto turned = [](const Tensor& tensor) { return tensor.with_layout(tensor.layout.transposed()); };
        const std::vector<int64_t> columns = ChangeShape(turned(a_), turned(b_)).rows;
        if (!columns.empty() && 2 * std::ssize(columns) <= a_.layout.shape.back())
          clause += fmt(", in column{} {}", columns.size() > 1 ? "s" : "", list_text(columns));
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

}  // namespace

std::string describe_residual(const Tensor& a, const Tensor& b, Explanation& result) {
  return Residual(a, b, result).describe();
}

}  // namespace tensorloupe
