#include "core/analysis/compare/diff.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <ranges>

#include "core/analysis/compare/conclusion.h"
#include "core/analysis/compare/judge.h"
#include "core/analysis/compare/merges.h"
#include "core/analysis/compare/misplaced.h"
#include "core/analysis/compare/signature.h"
#include "core/analysis/pass.h"
#include "core/analysis/pass_runner.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

std::vector<PairReport> read_pairs(const TensorFile& a, const TensorFile& b, const std::vector<TensorPair>& pairs,
                                   TensorCache& cache, const DiffOptions& options,
                                   const std::optional<AdapterTargets>& adapter) {
  std::multimap<std::pair<const LazyStorage*, const LazyStorage*>, const PairReport*> known;
  for (const PairReport& report :
       options.earlier != nullptr ? std::span(options.earlier->pairs) : std::span<const PairReport>())
    known.emplace(std::pair(report.a.storage.get(), report.b.storage.get()), &report);
  std::vector<PairReport> reports;
  reports.reserve(pairs.size());
  for (const TensorPair& pair : pairs)
    reports.push_back({pair, pair.a ? pair.a->tensor(a) : LazyTensor(), pair.b ? pair.b->tensor(b) : LazyTensor()});

  std::mutex searching;
  const auto explain_pair = [&](const PairReport& report, PassLoaders& loaders) {
    const auto [first, end] = known.equal_range({report.a.storage.get(), report.b.storage.get()});
    for (const auto& [key, old] : std::ranges::subrange(first, end)) {
      if (old->problem.empty() && old->a == report.a && old->b == report.b) return old->explanation;
    }
    // One reading settles a pair whose values lie in the same places.
    const bool is_plain = report.a.layout.shape == report.b.layout.shape && cache.device() == Device::cpu &&
                          cache.streams_when_used_once(report.a) && lie_in_same_places(report.a, report.b, cache);
    // A search for their order takes several times their memory.
    constexpr int64_t kLarge = int64_t{1} << 22;
    std::unique_lock alone(searching, std::defer_lock);
    if (!is_plain && cache.device() == Device::cpu && work_for(report.a) > kLarge) alone.lock();
    const auto load = is_plain ? &PassLoader::load_once : &PassLoader::load;
    return explain((loaders[0].*load)(report.a), (loaders[1].*load)(report.b), options.tolerance);
  };
  const auto tensor_of = [&](size_t item) -> const LazyTensor* {
    const PairReport& report = reports[item];
    if (!report.pair.a || !report.pair.b) return nullptr;
    return report.b.storage->bytes() > report.a.storage->bytes() ? &report.b : &report.a;
  };
  run_pass(cache, reports.size(), tensor_of, [&](size_t item, PassLoaders& loaders) {
    PairReport& report = reports[item];
    try {
      report.explanation = report.pair.a && report.pair.b ? explain_pair(report, loaders) : explain_lone(report.pair);
      if (adapter) report.merge = adapter->hold(a, report, cache);
    } catch (const Error& error) {
      report.explanation = {.message = report.problem = error.what()};
    }
  });
  return reports;
}

void remark_on_adapter(const AdapterTargets& adapter, const DiffReport& report, std::vector<PairGroup>& remarks) {
  if (const std::vector<std::string>& strays = adapter.strays(); !strays.empty()) {
    remarks.push_back({Standing::different, "",
                       fmt("{} of the adapter, such as for {}, could not be placed and checked",
                           counted(std::ssize(strays), "part"), in_quotes(strays.front()))});
  }
  if (std::ranges::none_of(report.pairs, [](const PairReport& pair) { return pair.merge.has_value(); }))
    remarks.push_back({Standing::different, "", "the adapter changes none of these tensors, as before training"});
  if (!adapter.assumption().empty()) remarks.push_back({Standing::left_out, "", adapter.assumption()});
}

}  // namespace

std::string_view conclusion_name(Conclusion conclusion) {
  return std::array{"same", "faithful", "different"}.at(static_cast<size_t>(conclusion));
}

std::string_view standing_name(Standing standing) {
  return std::array{"different", "faithful", "same", "left_out"}.at(static_cast<size_t>(standing));
}

std::vector<std::string> DiffReport::reasons() const {
  std::vector<std::string> texts;
  for (const PairGroup& group : groups) {
    if (conclusion == Conclusion::different ? group.standing == Standing::different : group.standing != Standing::same)
      texts.push_back(group.text());
  }
  return texts;
}

std::string DiffReport::verdict_counts() const {
  std::map<Verdict, int64_t, std::greater<>> counts;
  int64_t unreadable = 0;
  for (const PairReport& report : pairs) ++(report.problem.empty() ? counts[report.verdict()] : unreadable);
  std::vector<std::string> parts;
  if (unreadable > 0) parts.push_back(with_commas(unreadable) + " unreadable");
  for (const auto& [verdict, count] : counts) parts.push_back(fmt("{} {}", with_commas(count), verdict_name(verdict)));
  const int64_t cut = std::ranges::count_if(pairs, [](const PairReport& report) { return report.pair.search_was_cut; });
  return (parts.empty() ? "no tensors" : join(parts, ", ")) +
         (cut > 0 ? fmt("; pairing by content stopped at its limit for {}", counted(cut, "tensor")) : "");
}

DiffReport compare_models(const TensorFile& a, const TensorFile& b, const std::vector<TensorPair>& pairs,
                          TensorCache& cache, const DiffOptions& options) {
  std::optional<AdapterTargets> adapter;
  if (options.adapter != nullptr) adapter.emplace(*options.adapter, a, b);
  DiffReport report;
  {
    const ProgressScope reading(0, 19, 20);
    report.pairs = read_pairs(a, b, pairs, cache, options, adapter);
  }
  const ProgressScope judging(19, 1, 20);
  find_misplaced(a, report.pairs, cache);
  judge_pairs(a, b, report.pairs, cache);
  std::vector<PairGroup> remarks;
  if (options.is_whole) report.settings = compare_settings(a, b, cache);
  if (const int64_t skipped = a.skipped_tensors + b.skipped_tensors; skipped > 0 && options.is_whole)
    remarks.push_back({Standing::different, counted(skipped, "tensor"), "skipped, and so not compared"});
  if (adapter && options.is_whole) remark_on_adapter(*adapter, report, remarks);
  if (holds_adapter(b) && !holds_adapter(a))
    remarks.push_back(
        {Standing::different, "", "it is an adapter, which is held against the model that it was merged into"});
  conclude(a, b, std::move(remarks), report);
  return report;
}

}  // namespace tensorloupe
