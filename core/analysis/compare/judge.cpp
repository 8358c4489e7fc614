#include "core/analysis/compare/judge.h"

#include <algorithm>
#include <set>

#include "core/analysis/compare/name_check.h"
#include "core/analysis/compare/transforms.h"
#include "core/analysis/finding.h"
#include "core/analysis/model_settings.h"
#include "core/analysis/pass.h"
#include "core/analysis/quantize/quantizing.h"
#include "core/analysis/roles.h"
#include "core/compute/statistics.h"

namespace tensorloupe {
namespace {

struct Ruling {
  Standing standing;
  std::string cause;
  std::string warning = {};
  bool is_assumed = false;
};

Ruling different(std::string cause) { return {Standing::different, std::move(cause)}; }
// For what the pair's own message does not say.
Ruling warned(const std::string& cause) { return {Standing::different, cause, as_sentence("it is " + cause)}; }

bool is_made_again_on_loading(std::string_view name) {
  return is_named_mask(name) ||
         mentions(name, {"inv_freq", "_cached", "position_ids", "token_type_ids", "position_index",
                         "num_batches_tracked", "masked_bias", "rope.freqs", "_extra_state"});
}

// As a share of the peak, if one scale served the whole tensor.
double coarsest_step(const Decoding& packed) {
  if (packed.scheme.starts_with("f8")) return 1.0 / 8;
  return mentions(packed.scheme, {"i8 ", "u8 ", " 8 bits"}) ? 1.0 / 100 : 1;
}

class Judge {
 public:
  Judge(const TensorFile& a, const TensorFile& b, std::span<const PairReport> reports, TensorCache& cache)
      : files_{&a, &b}, cache_(cache), transforms_(a, b, reports), names_(a, b, reports) {
    for (const PairReport& report : reports) {
      if (report.pair.a && report.pair.b && report.a.dtype == report.b.dtype) {
        kept_[report.a.dtype] += report.explanation.residual == Verdict::identical ? 1 : -1;
      } else if (const auto& fit = report.explanation.fit) {
        reproduced_[fit->dtype] += fit->is_reproduced ? 1 : -1;
      }
    }
    for (const int side : {0, 1}) {
      for (const Undecoded& weight : files_.at(side)->not_decoded) {
        for (const std::string& part : weight.parts) undecoded_.at(side).emplace(part, weight.scheme);
      }
      used_importance_ = used_importance_ || files_.at(side)->metadata.contains("quantize.imatrix.entries_count");
    }
  }

  Ruling rule_on(const PairReport& report) const {
    if (!report.problem.empty()) return different("unreadable");
    if (const std::string scheme = undecoded_scheme(report); !scheme.empty() && report.verdict() != Verdict::identical)
      return warned(fmt("not decoded ({}), so the weights cannot be compared", scheme));
    if (report.merge && !report.explanation.sums) return rule_on_merge(*report.merge);
    if (!report.pair.a || !report.pair.b) return rule_on_lone(report);
    if (report.holds) return different("in the wrong place");
    if (!report.explanation.sums) return rule_on_shapes(report);
    const Transforms::Account account = transforms_.account_for(report);
    if (!account.fault.empty()) return {Standing::different, account.fault, account.warning};
    Ruling values = report.merge ? rule_on_merge(*report.merge) : rule_on_values(report, report.explanation);
    if (values.standing == Standing::different) return values;
    if (std::optional<Ruling> names = rule_on_names(report)) {
      if (names->standing == Standing::different) return *names;
      const bool says_more =
          values.standing == Standing::same || report.pair.by == PairedBy::parts || report.pair.by == PairedBy::tying;
      if (account.needed.empty() && !report.merge && says_more) return *names;
    }
    return account.needed.empty() || report.merge ? values
                                                  : Ruling{Standing::faithful, account.needed, "", account.is_assumed};
  }

 private:
  const NamedTensor& named(const PairReport& report, int side) const {
    return files_.at(side)->tensors[report.pair.side(side)->index];
  }

  std::string undecoded_scheme(const PairReport& report) const {
    for (const int side : {0, 1}) {
      if (!report.pair.side(side)) continue;
      if (const auto found = undecoded_.at(side).find(named(report, side).name); found != undecoded_.at(side).end())
        return found->second;
    }
    return "";
  }

  Ruling rule_on_lone(const PairReport& report) const {
    const int side = report.pair.a ? 0 : 1;
    const NamedTensor& own = named(report, side);
    const char* where = side == 0 ? "only in A" : "only in B";
    if (report.pair.values_left > 0) return different(fmt("partly {}", where));
    if (is_made_again_on_loading(own.name)) return {Standing::left_out, fmt("{}, and not learned", where)};
    // The settings are held against these.
    if (transforms_.gguf_side() == side && own.name.starts_with("rope_"))
      return {Standing::left_out, fmt("{}, for the rotary scaling", where)};
    if (files_.at(side)->format == "onnx" && files_.at(1 - side)->format != "onnx" && !is_named_parameter(own.name) &&
        (!holds_reals(own.tensor.dtype) || own.tensor.layout.count() == 1 || mentions(own.name, {"constant"})))
      return {Standing::left_out, fmt("{}, as a constant of its graph", where)};
    if (is_training_state(own)) return {Standing::left_out, fmt("{}, and only for training", where)};
    if (own.is_packed && !holds_codes(own) && own.tensor.layout.count() == 1)
      return {Standing::left_out, fmt("{}, and only for activations", where)};
    if (transforms_.gguf_side() == 1 - side && gguf_leaves_out(own.name))
      return {Standing::left_out, fmt("{}, since this GGUF has no use for it", where)};
    Ruling ruling = different(side == 0 ? "missing from B" : "only in B");
    if (report.pair.search_was_cut)
      ruling.warning = "Too many tensors of its size are unpaired to try each, so a changed partner may be there.";
    return ruling;
  }

  // Rows that no token reaches are padding.
  bool is_padded(const PairReport& report) const {
    const Shape& ours = report.a.layout.shape;
    const Shape& theirs = report.b.layout.shape;
    const int longer = ours.front() > theirs.front() ? 0 : 1;
    const std::string& name = named(report, longer).weight_name();
    if (!is_named_embedding(name) || mentions(name, {"pos", "wpe"}) ||
        !std::ranges::equal(std::span(ours).subspan(1), std::span(theirs).subspan(1)))
      return false;
    const int64_t kept = std::min(ours.front(), theirs.front());
    const auto vocabulary = ModelSettings::of(*files_.at(longer)).size({"vocab_size"});
    if (vocabulary && vocabulary->value <= kept) return true;
    // Its converter cuts the rows that the tokenizer does not reach.
    constexpr int64_t kMostSpareRows = 64;
    if (transforms_.gguf_side() == 1 - longer &&
        ModelSettings::of(*files_.at(1 - longer)).text("model_type") == "gemma3" &&
        std::max(ours.front(), theirs.front()) - kept <= kMostSpareRows &&
        !files_.at(1 - longer)->long_lists.contains("tokenizer.ggml.tokens"))
      return true;
    const auto& lists = files_.at(1 - longer)->long_lists;
    if (const auto tokens = lists.find("tokenizer.ggml.tokens");
        tokens != lists.end() && std::ssize(*tokens->second) == kept && !files_.at(longer)->gguf)
      return true;
    const LazyTensor& whole = longer == 0 ? report.a : report.b;
    const LazyTensor extra =
        apply_view(whole, View(whole.layout.shape).slice(0, kept, whole.layout.shape.front() - kept));
    const Statistics statistics = compute_statistics(PassLoader(cache_).load(extra));
    return statistics.zeros == statistics.count;
  }

  Ruling rule_on_shapes(const PairReport& report) const {
    if (!report.explanation.overlap || !is_padded(report)) return different("of another shape");
    Ruling values = rule_on_values(report, *report.explanation.overlap);
    if (values.standing == Standing::different) return values;
    return {Standing::faithful,
            fmt("{} rows of padding",
                report.a.layout.shape.front() < report.b.layout.shape.front() ? "with" : "without A's")};
  }

  Ruling rule_on_parts(const PairReport& report) const {
    const bool is_split = report.pair.a->view.has_value();
    const int whole = is_split ? 0 : 1;
    const View& view = *report.pair.side(whole)->view;
    const bool is_stack = view.source_shape().size() > view.shape().size();
    const bool is_by_heads = attention_role(named(report, whole).name) == AttentionRole::fused &&
                             view.text().find("reshape") != std::string::npos;
    const std::string how = is_by_heads ? fmt(", head by head in {}", "AB"[whole]) : "";
    if (is_by_heads && transforms_.gguf_side() == whole) return warned("fused head by head, which a GGUF must not be");
    return {Standing::faithful,
            fmt("{} in B{}",
                is_split   ? "split"
                : is_stack ? "stacked"
                           : "fused",
                how),
            "", !transforms_.gguf_side()};
  }

  // Empty if they are the same.
  std::optional<Ruling> rule_on_names(const PairReport& report) const {
    switch (report.pair.by) {
      case PairedBy::name:
      case PairedBy::hand:
        return std::nullopt;
      case PairedBy::tying:
        return Ruling{Standing::faithful, "a copy of a tensor that the other model has once"};
      case PairedBy::parts:
        return rule_on_parts(report);
      case PairedBy::content:
        break;
      default:
        return Ruling{Standing::faithful, "equal, under another name"};
    }
    const std::string objection = names_.objection_to(report.pair);
    return objection.empty() ? Ruling{Standing::faithful, "equal, under another name"} : warned(objection);
  }

  static Ruling rule_on_merge(const Merge& merge) {
    if (merge.scale == 1 && merge.is_all && !merge.is_right()) return different("too little of the update");
    return {merge.is_right() ? Standing::faithful : Standing::different, merge.clause};
  }

  Ruling rule_on_values(const PairReport& report, const Explanation& values) const {
    const PairSums& sums = *values.sums;
    if (sums.differing == 0 || values.map) return {Standing::same, "equal"};
    if (sums.beyond_tolerance == 0) return {Standing::faithful, "within the tolerance"};
    if (values.pattern && values.clause == values.pattern->clause)
      return different((values.clause.starts_with("A ") ? "it is " : "") + values.clause);
    if (sums.nonfinite > 0)
      return different(values.residual == Verdict::rounded ? "overflowed in rounding"
                                                           : "with NaN or infinity on one side");
    const int side = values.a_is_coarser ? 0 : 1;
    const std::string whose = side == 0 ? " in A" : "";
    const DType stored = named(report, side).tensor.dtype;
    const Decoding* packed = named(report, side).decoded_by.get();
    if (values.residual == Verdict::rounded) {
      if (packed == nullptr && values.rounded_to != stored && info(*values.rounded_to).encoding.bits < 16)
        return warned(
            fmt("rounded to {}{}, though stored as {}", dtype_name(*values.rounded_to), whose, dtype_name(stored)));
      return {Standing::faithful, fmt("rounded to {}{}", dtype_name(*values.rounded_to), whose)};
    }
    if (values.fit && values.residual == Verdict::quantized) return rule_on_fit(report, *values.fit, whose);
    if (std::optional<Ruling> tuned = rule_on_tuned(report, sums)) return *tuned;
    if (values.residual == Verdict::quantized) {
      if (!values.keeps_order)
        return warned("quantized, but changed besides: values are out of order within their groups");
      if (packed != nullptr && sums.largest_error > coarsest_step(*packed) * sums.peak)
        return warned(fmt("quantized more coarsely than its codes allow ({})", packed->scheme));
      if (packed != nullptr || is_block_type(stored))
        return {Standing::faithful,
                fmt("quantized{} ({})", whose, packed != nullptr ? packed->scheme : std::string(dtype_name(stored)))};
      return warned(fmt("quantized{}, though stored as {}", whose, dtype_name(stored)));
    }
    if (values.factor) return different("scaled by " + short_real(*values.factor, 3));
    if (values.rank) return different(fmt("changed by an update of rank {}, as when a LoRA is merged", *values.rank));
    if (sums.bb == 0 || values.clause.starts_with("unrelated") || values.clause.starts_with("shifted"))
      return different(values.clause);
    return different(values.fit ? "changed beyond quantizing" : "changed");
  }

  Ruling rule_on_fit(const PairReport& report, const QuantizerFit& fit, const std::string& whose) const {
    constexpr double kMostExcessAmongEquals = 1.005;
    const std::string_view type = dtype_name(fit.dtype);
    if (report.a.dtype == report.b.dtype) {
      return kept_.at(fit.dtype) > 0 ? warned(fmt("changed, whereas most {} tensors are equal", type))
                                     : Ruling{Standing::faithful, fmt("quantized to {} in another way", type)};
    }
    const bool is_plain = !used_importance_ || fit.dtype == DType::q8_0;
    if (is_plain && !fit.doubt.empty())
      return {Standing::different, "changed beyond quantizing",
              as_sentence("but " + fit.doubt + ", and no importance matrix is named")};
    const auto others = reproduced_.find(fit.dtype);
    if (is_plain && !fit.is_reproduced && others != reproduced_.end() && others->second > 0 &&
        fit.excess > kMostExcessAmongEquals)
      return warned(fmt("not quite what {} makes of the originals, whereas the others are", type));
    return {Standing::faithful, fmt("quantized to {}{}", type, whose)};
  }

  // GPTQ moves each value to make up for its neighbours' errors, so only the size of its error can be held to anything.
  std::optional<Ruling> rule_on_tuned(const PairReport& report, const PairSums& sums) const {
    constexpr double kMostExcess = 2;
    constexpr double kMostExcessOfOne = 5;
    for (const int side : {1, 0}) {
      const Decoding* packed = named(report, side).decoded_by.get();
      if (packed == nullptr || packed->tuned_bits == 0) continue;
      const NamedTensor original{"", side == 1 ? a_arranged_as_b(report.a, report.explanation.alignment)
                                               : b_arranged_as_a(report.b, report.explanation.alignment)};
      const QuantScheme scheme{.integer_bits = packed->tuned_bits, .group = packed->group, .has_zero_point = true};
      const PairSums due = try_quantizing({&original, 1}, {&scheme, 1}, cache_).front().front().sums;
      if (sums.relative_error() <= kMostExcess * due.relative_error() &&
          sums.largest_error <= kMostExcessOfOne * due.largest_error && !report.explanation.factor)
        return Ruling{Standing::faithful, fmt("quantized{} ({})", side == 0 ? " in A" : "", packed->scheme)};
      if (packed->scheme.starts_with("AWQ"))
        return warned("changed beyond quantizing, perhaps as AWQ moves scales between layers");
      return different("changed beyond quantizing");
    }
    return std::nullopt;
  }

  std::array<const TensorFile*, 2> files_;
  TensorCache& cache_;
  Transforms transforms_;
  NameCheck names_;
  std::array<std::map<std::string, std::string>, 2> undecoded_;
  // How many more tensors are than are not: just what the quantizer gives, or equal in a type that both have.
  std::map<DType, int> reproduced_;
  std::map<DType, int> kept_;
  bool used_importance_ = false;
};

}  // namespace

void judge_pairs(const TensorFile& a, const TensorFile& b, std::span<PairReport> reports, TensorCache& cache) {
  const Judge judge(a, b, reports, cache);
  for (PairReport& report : reports) {
    report_progress(&report - reports.data(), std::ssize(reports));
    Ruling ruling = judge.rule_on(report);
    report.is_assumed = ruling.is_assumed;
    report.standing = ruling.standing;
    report.cause = std::move(ruling.cause);
    report.warning = std::move(ruling.warning);
  }
}

}  // namespace tensorloupe
