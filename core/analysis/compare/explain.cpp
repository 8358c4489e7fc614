#include "core/analysis/compare/explain.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/analysis/compare/arrangement_text.h"
#include "core/analysis/compare/residual.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

Explanation explain_aligned(const Tensor& a, const Tensor& stored_b, const Aligned& aligned) {
  Explanation result{.alignment = aligned.alignment, .sums = aligned.sums};
  if (aligned.sums.differing > 0) result.worst = unravel(aligned.sums.telling_position(), a.layout.shape);
  describe_residual(a, aligned.b, stored_b, result);
  result.verdict = result.residual;
  result.message = result.clause.empty() ? "The values are the same." : fmt("B is {}.", result.clause);
  return result;
}

// No rearrangement can do better.
bool accounts_for_all(const Explanation& result) {
  return result.map || (result.residual != Verdict::changed && result.residual != Verdict::scaled);
}

Verdict verdict_of(const Alignment& alignment, int rank) {
  if (alignment.reshape == Alignment::Reshaping::plain) return Verdict::shape_differs;
  if (alignment.mislabelled || alignment.reshape != Alignment::Reshaping::none) return Verdict::reinterpreted;
  if (!alignment.axes.empty()) return Verdict::transposed;
  const bool moves_only_rows = rank <= 2 && alignment.axis == 0 && std::ranges::count(alignment.flips, 1) == 0;
  return moves_only_rows ? Verdict::rows_permuted : Verdict::permuted;
}

Explanation explain_shapes(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  const std::string shapes = fmt("B is {}, but A is {}", shape_text(b.layout.shape), shape_text(a.layout.shape));
  Explanation result{.verdict = Verdict::shape_differs, .message = shapes + ".", .residual = Verdict::shape_differs};
  if (a.layout.count() == 0 || b.layout.count() == 0 || a.layout.rank() != b.layout.rank()) return result;
  const Tensor ours = a.with_layout(common_corner(a.layout, b.layout.shape));
  const Tensor theirs = b.with_layout(common_corner(b.layout, a.layout.shape));
  const PairSums sums = sum_pair(ours, theirs, tolerance);
  // Rounding and quantizing leave less than this.
  constexpr double kAlike = 0.4;
  if (!(sums.relative_error() < kAlike) || sums.nonfinite > 0) return result;
  result.overlap = std::make_shared<const Explanation>(explain_aligned(ours, theirs, {{}, theirs, sums}));
  result.message = sums.differing == 0 ? shapes + "; where they overlap, the values are the same."
                                       : fmt("{}; where they overlap, the values differ by {}.", shapes,
                                             percent_text(sums.relative_error()));
  return result;
}

Explanation explain_values(const Tensor& a, const Tensor& b, const std::optional<PairSums>& plain,
                           const Tolerance& tolerance) {
  std::optional<Explanation> as_it_lies;
  if (plain && (unexplained_share(*plain) < 0.5 || is_constant(*plain))) {
    as_it_lies = explain_aligned(a, b, {{}, b, *plain});
    if (accounts_for_all(*as_it_lies)) return *as_it_lies;
  }
  const std::optional<Aligned> aligned = align(a, b, plain, tolerance);
  if (!aligned) return explain_shapes(a, b, tolerance);
  const Alignment& alignment = aligned->alignment;
  Explanation result = as_it_lies && alignment.is_plain() ? *as_it_lies : explain_aligned(a, b, *aligned);
  if (alignment.is_plain()) {
    if (aligned->may_be_permuted && result.verdict == Verdict::changed)
      result.message += " It has too many rows to rule out that they are in another order.";
    return result;
  }
  result.verdict = verdict_of(alignment, a.layout.rank());
  result.message = fmt("B is {}, and {}.", arrangement_text(alignment, a.layout.shape),
                       result.clause.empty() ? "otherwise the same" : result.clause);
  if (!alignment.mislabelled) result.undo = undoing_view(alignment, a.layout.shape);
  // A matrix's transposition and the rotary order are known by their names.
  if (result.undo && alignment.heads == 0 && result.undo->text() != ".T" && result.verdict != Verdict::shape_differs)
    result.message += fmt(" B{} has A's order.", result.undo->text());
  return result;
}

}  // namespace

std::string_view verdict_name(Verdict verdict) {
  constexpr std::array kNames{"identical",     "renamed",       "rounded",       "quantized", "transposed",
                              "rows_permuted", "permuted",      "reinterpreted", "swapped",   "scaled",
                              "changed",       "shape_differs", "missing",       "added"};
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

Explanation measure(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  const PairSums sums = sum_pair(a, b, tolerance);
  if (sums.differing == 0) return {.message = "The values are the same.", .sums = sums};
  return {.verdict = Verdict::changed,
          .message = "B is changed.",
          .sums = sums,
          .worst = unravel(sums.telling_position(), a.layout.shape),
          .residual = Verdict::changed};
}

Explanation explain(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  const std::optional<PairSums> plain =
      a.layout.shape == b.layout.shape ? std::optional(sum_pair(a, b, tolerance)) : std::nullopt;
  Explanation result = explain_values(a, b, plain, tolerance);
  if (!result.sums) return result;
  if (result.sums->beyond_tolerance > 0) result.pattern.emplace();
  const Alignment& alignment = result.alignment;
  const bool is_unexplained = result.residual == Verdict::changed && !result.map && !result.fit;
  // A shift that wraps round is a permutation too.
  const bool may_be_shifted = !alignment.order.empty() && alignment.heads == 0;
  if (!plain || (!is_unexplained && !may_be_shifted)) return result;
  Pattern pattern = find_pattern(a, b, *plain, tolerance);
  const bool is_move = pattern.kind >= Pattern::Kind::tiles_moved;
  if (pattern.kind == Pattern::Kind::scattered) return result;
  // In a weight, the lines that have changed say as much.
  const bool says_more = is_move || !result.lines || pattern.kind == Pattern::Kind::periodic ||
                         (pattern.rows_from && pattern.columns_from) ||
                         (pattern.kind == Pattern::Kind::heads && a.layout.rank() > 3);
  // An order that leaves nothing past the tolerance is the better answer.
  if (is_unexplained && says_more && (is_move || alignment.is_plain() || result.sums->beyond_tolerance > 0)) {
    result = {.verdict = Verdict::changed,
              .message = fmt("B is {}.", pattern.clause),
              .sums = plain,
              .worst = unravel(plain->telling_position(), a.layout.shape),
              .residual = Verdict::changed,
              .clause = pattern.clause,
              .lines = alignment.is_plain() ? result.lines : std::nullopt};
  }
  result.pattern = std::move(pattern);
  return result;
}

}  // namespace tensorloupe
