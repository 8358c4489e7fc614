#include "core/analysis/compare/misplaced.h"

#include <algorithm>
#include <map>

#include "core/analysis/compare/signature.h"
#include "core/analysis/pass.h"

namespace tensorloupe {
namespace {

double own_share(const PairReport& report) {
  return report.explanation.sums ? unexplained_share(*report.explanation.sums) : 1;
}

bool is_far_apart(const PairReport& report) {
  const Explanation& explanation = report.explanation;
  if (!explanation.sums)
    return explanation.verdict == Verdict::shape_differs && report.a.layout.count() == report.b.layout.count();
  const bool is_unexplained =
      (explanation.residual == Verdict::changed || explanation.residual == Verdict::scaled) && !explanation.map;
  return is_unexplained && explanation.sums->beyond_tolerance > 0 && !report.merge && own_share(report) > 0.01;
}

struct Source {
  const PairReport* report;
  Signature signature;
};

void find_source(PairReport& report, std::span<const Source> sources, TensorCache& cache) {
  const Signature sought(report.b, cache);
  // Between layers of the same role, the own one wins a tie.
  const auto best = std::ranges::max_element(sources, {}, [&](const Source& source) {
    return std::pair(source.signature.likeness(sought), source.report == &report);
  });
  if (best->report == &report || best->report->pair.a == report.pair.a ||
      best->signature.likeness(sought) < kLeastLikeness)
    return;
  const Explanation found = explain(PassLoader(cache).load(best->report->a), PassLoader(cache).load(report.b));
  if (is_plainly_related(found) && unexplained_share(*found.sums) < own_share(report) / 4)
    report.holds = best->report->pair.a;
}

}  // namespace

void find_misplaced(const TensorFile& a, std::span<PairReport> reports, TensorCache& cache) {
  constexpr size_t kMostPairings = size_t{1} << 24;
  constexpr int64_t kFewestValues = 8;
  std::map<int64_t, std::vector<PairReport*>> suspects;
  for (PairReport& report : reports) {
    if (is_far_apart(report) && report.a.layout.count() >= kFewestValues)
      suspects[report.a.layout.count()].push_back(&report);
  }
  for (const auto& [count, group] : suspects) {
    std::vector<Source> sources;
    for (const PairReport& report : reports) {
      if (!report.pair.a || !report.problem.empty() || work_for(report.a) != count) continue;
      report_progress(0, 1);
      sources.push_back({&report, {report.a, cache}});
    }
    // The others are still said to differ.
    for (PairReport* report : std::span(group).first(std::min(group.size(), kMostPairings / sources.size()))) {
      report_progress(0, 1);
      find_source(*report, sources, cache);
      if (report->holds) report->held_name = report->holds->name(a);
    }
  }
}

}  // namespace tensorloupe
