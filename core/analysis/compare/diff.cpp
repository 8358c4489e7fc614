#include "core/analysis/compare/diff.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/analysis/heads.h"
#include "core/analysis/pass.h"
#include "core/analysis/roles.h"
#include "core/base/names.h"

namespace tensorloupe {
namespace {

// What llama.cpp's converter must and must not do to a tensor. `gguf_is_b` gives the sign of the pair's differences.
std::string conversion_warning(const TensorFile& gguf, std::string_view source_name, const Explanation& explanation,
                               bool gguf_is_b) {
  const auto key = gguf.metadata.find("general.architecture");
  if (!gguf.gguf || key == gguf.metadata.end() || !explanation.sums || explanation.sums->finite == 0) return "";
  const std::string& architecture = key->second;
  const PairSums& sums = *explanation.sums;
  if (mentions(source_name, {".q_proj.", ".k_proj."})) {
    if (architecture == "llama" && explanation.alignment.is_plain() && sums.aa > 0 && unexplained_share(sums) < 0.5)
      return "The rows are in Hugging Face's order, but a llama GGUF needs them permuted.";
    const bool keeps_order = architecture.starts_with("qwen") || architecture.starts_with("gemma") ||
                             is_one_of(architecture, {"phi2", "phi3", "olmo2", "olmoe", "stablelm", "starcoder2"});
    if (keeps_order && explanation.alignment.heads > 0)
      return fmt("The rows are permuted as for llama, but a {} GGUF needs Hugging Face's order.",
                 printable(architecture));
  }
  const double shift = (gguf_is_b ? 1 : -1) * sums.sum_d / sums.scale / static_cast<double>(sums.finite);
  if (is_one_of(architecture, {"gemma", "gemma2", "gemma3"}) && source_name.ends_with("norm.weight") && shift < 0.5)
    return fmt("A {} GGUF needs its norms' weights one larger, and this one's are not.", architecture);
  return "";
}

// Where what the values show disagrees with what the files say.
class Warnings {
 public:
  Warnings(const TensorFile& a, const TensorFile& b) : files_{&a, &b}, counts_{HeadCounts::of(a), HeadCounts::of(b)} {}

  std::string about(const PairReport& report) const {
    const std::array names{files_[0]->tensors[report.pair.a->index].name,
                           files_[1]->tensors[report.pair.b->index].name};
    const Explanation& explanation = report.explanation;
    for (const int side : {1, 0}) {
      const std::optional<int64_t> stated = counts_[side].for_tensor(names[side]);
      if (explanation.alignment.heads > 0 && stated && stated != explanation.alignment.heads) {
        return fmt("The rows are permuted for {}, but {}'s {} gives {}.", counted(explanation.alignment.heads, "head"),
                   "AB"[side], counts_[side].source, *stated);
      }
      if (report.pair.by != PairedBy::gguf_name) continue;
      if (std::string warning = conversion_warning(*files_[side], names[1 - side], explanation, side == 1);
          !warning.empty())
        return warning;
    }
    return "";
  }

 private:
  std::array<const TensorFile*, 2> files_;
  std::array<HeadCounts, 2> counts_;
};

// What cannot be measured comes first, then the largest errors. A tensor in another order is wholly wrong to a program
// that expects the first, but converters to GGUF rearrange on purpose.
auto badness(const PairReport& report) {
  const Explanation& explanation = report.explanation;
  const bool is_broken = !explanation.sums || explanation.sums->nonfinite > 0;
  const bool is_misplaced = !explanation.alignment.is_plain() && report.pair.by != PairedBy::gguf_name;
  const double error = explanation.sums ? explanation.sums->relative_error() : 0;
  return std::tuple(is_broken, !report.warning.empty(), is_misplaced ? 1 + error : error,
                    explanation.verdict != Verdict::identical);
}

}  // namespace

bool PairReport::differs() const {
  return !explanation.sums || explanation.sums->beyond_tolerance > 0 || !explanation.alignment.is_plain() ||
         pair.by == PairedBy::content || !warning.empty();
}

std::string_view PairReport::label() const {
  return problem.empty() ? verdict_name(explanation.verdict) : "unreadable";
}

std::array<std::string, 3> PairReport::figures() const {
  const std::optional<PairSums>& sums = explanation.sums;
  if (!sums) return {};
  return {percent_text(sums->relative_error()), largest_error_text(*sums), cosine_text(sums->cosine())};
}

std::vector<TensorPair> pair_tensors(const TensorFile& a, const TensorFile& b, TensorCache& cache) {
  std::vector<TensorPair> pairs = pair_by_name(a, b);
  pair_by_content(a, b, cache, pairs);
  std::ranges::stable_sort(pairs, {}, [](const TensorPair& pair) { return pair.a ? pair.a->index : SIZE_MAX; });
  return pairs;
}

std::vector<PairReport> compare_pairs(const TensorFile& a, const TensorFile& b, const std::vector<TensorPair>& pairs,
                                      TensorCache& cache, const Tolerance& tolerance,
                                      std::span<const PairReport> earlier) {
  std::multimap<std::pair<const LazyStorage*, const LazyStorage*>, const PairReport*> known;
  for (const PairReport& report : earlier)
    known.emplace(std::pair(report.a.storage.get(), report.b.storage.get()), &report);
  std::vector<PairReport> reports;
  reports.reserve(pairs.size());
  for (const TensorPair& pair : pairs)
    reports.push_back(
        {pair, {}, "", pair.a ? pair.a->tensor(a) : LazyTensor(), pair.b ? pair.b->tensor(b) : LazyTensor()});

  const Warnings warnings(a, b);
  PassLoader from_a(cache);
  PassLoader from_b(cache);
  const auto size = [](const PairReport& report) { return report.pair.a && report.pair.b ? work_for(report.a) : 0; };
  for_each_sized(reports, size, [&](PairReport& report) {
    if (!report.pair.a || !report.pair.b) {
      report.explanation = {.verdict = report.pair.a ? Verdict::missing : Verdict::added,
                            .message = report.pair.a ? "B has no such tensor." : "A has no such tensor."};
      if (report.pair.search_was_cut)
        report.warning = "Too many tensors of its shape are unpaired to try each, so a changed partner may be there.";
      return;
    }
    const auto [first, end] = known.equal_range({report.a.storage.get(), report.b.storage.get()});
    for (const auto& [key, old] : std::ranges::subrange(first, end)) {
      if (!old->problem.empty() || old->a != report.a || old->b != report.b || old->pair.a != report.pair.a ||
          old->pair.b != report.pair.b)
        continue;
      report = *old;
      return;
    }
    try {
      report.explanation = explain(from_a.load(report.a), from_b.load(report.b), tolerance);
    } catch (const Error& error) {
      report.problem = report.explanation.message = error.what();
      return;
    }
    report.warning = warnings.about(report);
    if (report.pair.by == PairedBy::content && report.explanation.verdict == Verdict::identical) {
      report.explanation.verdict = Verdict::renamed;
      report.explanation.message = "The values are the same, under another name.";
    }
  });
  std::ranges::stable_sort(reports, std::greater(), badness);
  return reports;
}

std::string verdict_counts(std::span<const PairReport> reports) {
  std::map<Verdict, int64_t, std::greater<>> counts;
  int64_t unreadable = 0;
  for (const PairReport& report : reports) ++(report.problem.empty() ? counts[report.explanation.verdict] : unreadable);
  std::vector<std::string> parts;
  if (unreadable > 0) parts.push_back(with_commas(unreadable) + " unreadable");
  for (const auto& [verdict, count] : counts) parts.push_back(fmt("{} {}", with_commas(count), verdict_name(verdict)));
  const int64_t cut =
      std::ranges::count_if(reports, [](const PairReport& report) { return report.pair.search_was_cut; });
  return (parts.empty() ? "no tensors" : join(parts, ", ")) +
         (cut > 0 ? fmt("; pairing by content stopped at its limit for {}", counted(cut, "tensor")) : "");
}

}  // namespace tensorloupe
