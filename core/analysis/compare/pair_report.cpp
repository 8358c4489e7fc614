#include "core/analysis/compare/pair_report.h"

#include <cmath>

#include "core/base/text.h"

namespace tensorloupe {

bool PairReport::differs() const {
  return !explanation.sums || explanation.sums->beyond_tolerance > 0 || !explanation.alignment.is_plain() ||
         pair.by == PairedBy::content || pair.by == PairedBy::parts || pair.by == PairedBy::tying || !warning.empty();
}

Verdict PairReport::verdict() const {
  if (holds) return Verdict::swapped;
  const bool is_renamed = pair.by == PairedBy::content && explanation.verdict == Verdict::identical;
  return is_renamed ? Verdict::renamed : explanation.verdict;
}

std::string_view PairReport::label() const { return problem.empty() ? verdict_name(verdict()) : "unreadable"; }

std::string PairReport::message() const {
  if (holds) return fmt("B is A's {}.", held_name);
  if (merge) {
    return fmt("B has {}{}.", merge->clause,
               merge->erased >= 0.0005 && merge->scale != 0
                   ? fmt("; rounding erased {} of it", percent_text(std::round(merge->erased * 1000) / 1000))
                   : "");
  }
  return verdict() == Verdict::renamed ? "The values are the same, under another name." : explanation.message;
}

std::string PairReport::token_text() const {
  if (!tokens || explanation.sums.value_or(PairSums()).nonfinite > 0) return message();
  return fmt("A usual token's error is {}, and the worst one's {}.", percent_text(tokens->median),
             percent_text(tokens->largest));
}

std::array<std::string, 3> PairReport::figures() const {
  const std::optional<PairSums>& sums = explanation.sums;
  if (!sums) return {};
  return {percent_text(tokens ? tokens->median : sums->relative_error()), largest_error_text(*sums),
          cosine_text(sums->cosine())};
}

double PairReport::error() const {
  const Explanation& values = explanation.overlap ? *explanation.overlap : explanation;
  if (standing == Standing::left_out || (values.map && standing != Standing::different)) return 0;
  if (!values.sums || holds) return 1;
  if (values.sums->nonfinite > 0) return HUGE_VAL;
  if (tokens) return tokens->median;
  // A tensor in another order is wholly wrong to a program that expects the first.
  const bool is_misplaced = standing == Standing::different &&
                            (!warning.empty() || (!explanation.alignment.is_plain() && pair.by <= PairedBy::prefix));
  return values.sums->relative_error() + (is_misplaced ? 1 : 0);
}

Explanation explain_lone(const TensorPair& pair) {
  const char* other = pair.a ? "B" : "A";
  const Verdict verdict = pair.a ? Verdict::missing : Verdict::added;
  return {.verdict = verdict,
          .message = pair.values_left > 0
                         ? fmt("{} has all but {} of it, in parts.", other, counted(pair.values_left, "value"))
                         : fmt("{} has no such tensor.", other),
          .residual = verdict};
}

}  // namespace tensorloupe
