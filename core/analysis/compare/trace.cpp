// docs/running-code.md gives the reasons for these thresholds.
#include "core/analysis/compare/trace.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/analysis/compare/token_errors.h"
#include "core/analysis/finding.h"
#include "core/analysis/pass.h"
#include "core/analysis/roles.h"
#include "core/base/names.h"
#include "core/base/text.h"
#include "core/formats/dump_folder.h"

namespace tensorloupe {
namespace {

constexpr double kRise = 3.5;
constexpr double kRiseOfOneToken = 6;
constexpr double kMostDrift = 10;  // Times the floor.
constexpr int64_t kFewValues = 64;

double least_error_of(DType precision) {
  return precision == DType::bf16 ? 0x1p-6 : precision == DType::f16 ? 0x1p-8 : 1e-4;
}

// Writers such as safetensors' own sort by name, which loses the order of the steps.
bool has_own_order(const TensorFile& file) {
  if (const auto mark = file.metadata.find(kTraceKey); mark != file.metadata.end()) return mark->second == kInOrder;
  std::vector<const NamedTensor*> stored;
  stored.reserve(file.tensors.size());
  for (const NamedTensor& named : file.tensors) stored.push_back(&named);
  std::ranges::sort(stored, {}, &NamedTensor::stored_place);
  const auto goes_back = [](const NamedTensor* one, const NamedTensor* next) {
    return one->tensor.dtype == next->tensor.dtype && next->name < one->name;
  };
  return file.format != "safetensors" || std::ranges::adjacent_find(stored, goes_back) != stored.end();
}

// Returns whether the order is only a guess.
bool sort_steps(const TensorFile& file, std::vector<TensorPair>& pairs) {
  const bool is_known = has_own_order(file);
  const auto place = [&](const TensorPair& pair) {
    if (!pair.a) return std::tuple(3, int64_t{0}, size_t{0});
    const NamedTensor& named = file.tensors[pair.a->index];
    if (is_known) return std::tuple(0, int64_t{named.stored_place}, size_t{0});
    const std::string& name = named.name;
    const std::optional<int64_t> layer = LayerName(name).layer;
    const bool is_numbered = layer || std::ranges::any_of(name, is_digit);
    const int stage = is_numbered ? 1 : mentions(name, {"emb", "wte", "wpe", "inp"}) ? 0 : 2;
    // A block's own output follows those of its parts, and the logits follow the last norm.
    const bool is_last = is_numbered ? is_digit(name.back()) : mentions(name, {"head", "logit", "out"});
    return std::tuple(stage, 2 * layer.value_or(0) + (is_last && (layer || !is_numbered) ? 1 : 0), pair.a->index);
  };
  std::ranges::stable_sort(pairs, {}, place);
  return !is_known;
}

// Rounding grows slowly from step to step, and a bug makes a jump.
class StepJudge {
 public:
  explicit StepJudge(const Tolerance& tolerance) : allowed_(tolerance.relative) {}

  // Why it is more than rounding, or nothing.
  std::string objection(std::string_view name, const PairReport& report, const TokenErrors& errors) {
    // Within the experts, other routes give other rows.
    if (excused_ > 0 && mentions(name, {"experts."})) return "";
    const std::optional<PairSums>& sums = report.explanation.sums;
    if (!sums)
      return fmt("its shape is {}, not {}", shape_text(report.b.layout.shape), shape_text(report.a.layout.shape));
    if (sums->nonfinite > 0)
      return fmt("{} NaN or infinite on one side",
                 counted(sums->nonfinite, "value") + (sums->nonfinite > 1 ? " are" : " is"));
    if (!holds_reals(report.a.dtype) && !holds_reals(report.b.dtype)) {
      // Rounding decides near ties, as among experts. Those tokens then go their own way.
      const bool is_a_tie = usual_ > 0 && sums->differing <= std::max<int64_t>(sums->finite / 8, 2);
      excused_ += is_a_tie ? sums->differing : 0;
      return is_a_tie || sums->differing == 0 ? "" : fmt("it differs in {}", counted(sums->differing, "integer"));
    }
    if (sums->differing > 0 && least_error_of(errors.precision) > least_error_of(precision_)) {
      precision_ = errors.precision;
      has_coarsened_ = steps_ > 1 && report.a.dtype != precision_ && report.b.dtype != precision_;
    }
    ++steps_;
    const bool is_tolerated = sums->beyond_tolerance == 0 && report.explanation.alignment.is_plain();
    const std::string found = is_tolerated ? "" : judge(errors, report.a.layout.shape);
    if (found.empty()) remember(errors);
    return found;
  }

  DType precision() const { return precision_; }
  double usual() const { return usual_; }
  // Whether values have lost precision on the way, within a wider type.
  bool has_coarsened() const { return has_coarsened_; }

 private:
  double floor() const { return std::max(allowed_, least_error_of(precision_)); }

  // Where a huge token shrinks, the error that it had stands out.
  bool has_shrunk(const TokenErrors& errors, size_t token) const {
    const auto known = tokens_.find(errors.absolute.size());
    if (known == tokens_.end() || errors.absolute.empty()) return false;
    const std::vector<float>& before = known->second.absolute;
    const auto is_far_less = [&](float other) { return 8 * other < before[token]; };
    return errors.absolute[token] <= 2 * before[token] &&
           (errors.relative[token] <= 16 * floor() ||
            2 * std::ranges::count_if(before | std::views::take(256), is_far_less) >
                std::min<int64_t>(std::ssize(before), 256));
  }

  std::string judge(const TokenErrors& errors, const Shape& shape) const {
    const bool is_lone_token = errors.relative.size() == 1 && has_shrunk(errors, 0);
    // The error of a few values is much up to chance.
    const double leeway = element_count(shape) < kFewValues ? 3 : 1;
    const double drift = kMostDrift * least_error_of(precision_);
    if (!is_lone_token && errors.median > leeway * std::max(floor(), std::min(kRise * usual_, drift))) {
      const std::string before =
          usual_ > 0 ? fmt("at most {} before", percent_text(usual_)) : fmt("{} allowed", percent_text(floor()));
      return fmt("a usual token's error is {}, against {}", percent_text(errors.median), before);
    }
    const auto known = tokens_.find(errors.relative.size());
    std::vector<size_t> wrong;
    for (size_t token = 0; token < errors.relative.size(); ++token) {
      const double error = errors.relative[token];
      if (error <= kRiseOfOneToken * std::max({floor(), usual_, errors.median})) continue;
      const bool was_as_bad = known != tokens_.end() && error <= kRiseOfOneToken * known->second.relative[token];
      if (!was_as_bad && !has_shrunk(errors, token)) wrong.push_back(token);
    }
    if (std::ssize(wrong) <= excused_) return "";
    Index first =
        unravel(static_cast<int64_t>(wrong.front()) * element_count(shape) / std::ssize(errors.relative), shape);
    first.pop_back();
    const bool are_at_the_start = !first.empty() && first.back() == 0 && wrong.size() > 1 && wrong[1] == wrong[0] + 1;
    return fmt("{} of {} wrong, the first at {} by {}, while a usual one's error is {}{}",
               with_commas(std::ssize(wrong)),
               counted(std::ssize(errors.relative), "token") + (wrong.size() > 1 ? " are" : " is"), index_text(first),
               percent_text(errors.relative[wrong.front()]), percent_text(errors.median),
               are_at_the_start ? "; if they are padding, compare without it" : "");
  }

  void remember(const TokenErrors& errors) {
    constexpr size_t kMostShapes = 16;
    usual_ = std::max(usual_, errors.median);
    if (tokens_.size() == kMostShapes && !tokens_.contains(errors.relative.size()))
      tokens_.erase(std::prev(tokens_.end()));
    TokenErrors& most = tokens_.try_emplace(errors.relative.size(), errors).first->second;
    for (const auto part : {&TokenErrors::absolute, &TokenErrors::relative})
      std::ranges::transform(most.*part, errors.*part, (most.*part).begin(), std::ranges::max);
  }

  double allowed_;
  DType precision_ = DType::f32;
  double usual_ = 0;
  int64_t excused_ = 0;  // Tokens.
  int64_t steps_ = 0;
  bool has_coarsened_ = false;
  std::map<size_t, TokenErrors> tokens_;  // Each token's largest errors so far, by how many there are.
};

TokenErrors read_step(PairReport& report, TensorCache& cache, const Tolerance& tolerance, bool seeks_cause) {
  const Shape& shape = report.a.layout.shape;
  // A port may drop the batch, or merge the heads.
  if (shape != report.b.layout.shape && element_count(shape) == report.b.layout.count())
    report.b = apply_view(report.b, View(report.b.layout.shape).reshape(shape));
  const Tensor a = PassLoader(cache).load(report.a);
  const Tensor b = PassLoader(cache).load(report.b);
  report.explanation =
      seeks_cause || shape != report.b.layout.shape ? explain(a, b, tolerance) : measure(a, b, tolerance);
  if (shape != report.b.layout.shape) report.explanation.sums.reset();
  if (!report.explanation.sums) return {};
  if (is_complex(a.dtype) || is_complex(b.dtype)) {
    TokenErrors whole;
    whole.median = report.explanation.sums->relative_error();
    return whole;
  }
  return {a, b};
}

void group_steps(DiffReport& report, size_t steps, const std::string& objection) {
  const size_t origin = report.trace->origin.value_or(steps);
  const auto add = [&](size_t first, size_t end, Standing standing, std::string subject, std::string cause) {
    if (first >= end) return;
    PairGroup& group = report.groups.emplace_back(standing, std::move(subject), std::move(cause), first, end - first);
    for (PairReport& pair : std::span(report.pairs).subspan(first, end - first)) {
      std::tie(pair.standing, pair.cause) = std::pair(standing, group.cause);
      group.error = std::max(group.error, pair.error());
    }
  };
  const auto some = [](size_t count, const char* noun) { return counted(static_cast<int64_t>(count), noun); };
  if (origin < steps) add(origin, origin + 1, Standing::different, report.trace->origin_name, objection);
  if (origin < steps)
    add(origin + 1, steps, Standing::different, some(steps - origin - 1, "later step"), "may inherit it");
  add(0, origin, Standing::faithful, some(origin, origin < steps ? "earlier step" : "step"), "within rounding");
  add(steps, report.pairs.size(), Standing::left_out, some(report.pairs.size() - steps, "step"),
      "in one trace alone, and not compared");
}

}  // namespace

bool is_trace(const TensorFile& file) { return file.metadata.contains(kTraceKey); }

DiffReport compare_traces(const TensorFile& a, const TensorFile& b, std::vector<TensorPair> pairs, TensorCache& cache,
                          const Tolerance& tolerance) {
  const bool is_guessed = sort_steps(a, pairs);
  const auto lone = std::ranges::stable_partition(pairs, [](const TensorPair& pair) { return pair.a && pair.b; });
  const size_t steps = pairs.size() - lone.size();
  if (steps == 0) fail("the traces have no step of the same name");
  DiffReport report{.trace = TraceSummary{steps}};
  StepJudge judge(tolerance);
  std::string objection;
  std::string coarser_at;
  for (const TensorPair& pair : pairs) {
    const ProgressScope scope(std::ssize(report.pairs), 1, std::ssize(pairs));
    PairReport& step = report.pairs.emplace_back(pair, pair.a ? pair.a->tensor(a) : LazyTensor(),
                                                 pair.b ? pair.b->tensor(b) : LazyTensor());
    if (!pair.a || !pair.b) {
      step.explanation = explain_lone(pair);
      continue;
    }
    const TokenErrors errors = read_step(step, cache, tolerance, !report.trace->origin);
    if (step.explanation.sums)
      step.tokens = {errors.median, errors.relative.empty() ? errors.median : std::ranges::max(errors.relative)};
    if (report.trace->origin) continue;
    objection = judge.objection(pair.a->name(a), step, errors);
    if (judge.has_coarsened() && coarser_at.empty()) coarser_at = pair.a->name(a);
    if (objection.empty()) continue;
    report.trace->origin = report.pairs.size() - 1;
    report.trace->origin_name = pair.a->name(a);
  }
  group_steps(report, steps, objection);

  const auto is_equal = [](const PairReport& step) { return step.verdict() == Verdict::identical; };
  if (const std::optional<size_t> origin = report.trace->origin) {
    const PairReport& step = report.pairs[*origin];
    const bool has_cause = step.explanation.factor || !step.explanation.alignment.is_plain() ||
                           (step.explanation.pattern && !step.explanation.pattern->clause.empty());
    report.conclusion = Conclusion::different;
    report.sentence = fmt("B first goes wrong at {}, step {} of {}: {}.{}", report.trace->origin_name, *origin + 1,
                          steps, objection, has_cause ? " There, " + step.message() : "");
    if (judge.precision() == DType::f32 && step.tokens && step.tokens->largest < least_error_of(DType::f16) &&
        step.explanation.sums->nonfinite == 0)
      report.sentence += " TF32 or f16 arithmetic would explain that much; --rtol allows for it.";
  } else if (std::ranges::all_of(report.pairs, is_equal)) {
    report.sentence = fmt("B is the same as A: every value of its {} is equal.", counted(std::ssize(pairs), "step"));
  } else {
    report.conclusion = Conclusion::faithful;
    report.sentence =
        fmt("B follows A through {}: a usual token's error stays within {}, which rounding{} explains.",
            counted(static_cast<int64_t>(steps), "step"), percent_text(judge.usual()),
            tolerance.relative > 0 || tolerance.absolute > 0 ? " or the tolerance"
                                                             : fmt(" to {}", dtype_name(judge.precision())));
  }
  if (!coarser_at.empty() && !report.trace->origin) report.sentence += fmt(" That precision begins at {}.", coarser_at);
  const auto unmet =
      static_cast<size_t>(std::ranges::count_if(lone, [](const TensorPair& pair) { return pair.a.has_value(); }));
  if (!report.trace->origin && unmet > 1 && 4 * unmet >= steps) {
    report.sentence = fmt("Only {} of A's {} steps can be compared, up to {}. There, {}", steps, steps + unmet,
                          pairs[steps - 1].a->name(a), report.sentence);
  } else if (!lone.empty())
    report.sentence +=
        fmt(" {} in one trace alone.", counted(std::ssize(lone), "step") + (lone.size() > 1 ? " are" : " is"));
  if (is_guessed && report.trace->origin) report.sentence += " The order of the steps is guessed from their names.";
  return report;
}

}  // namespace tensorloupe
