#pragma once

#include <string>
#include <vector>

#include "core/analysis/compare/pair_report.h"
#include "core/analysis/compare/settings.h"

namespace tensorloupe {

enum class Conclusion : uint8_t { same, faithful, different };
std::string_view conclusion_name(Conclusion conclusion);
std::string_view standing_name(Standing standing);

// Pairs that stand alike for one cause. Or with none, something about the whole model.
struct PairGroup {
  std::string text() const { return subject.empty() ? cause : subject + ": " + cause; }

  Standing standing;
  std::string subject;  // "k_proj and q_proj of all 30 layers"
  std::string cause;
  size_t first = 0;  // Of the report's pairs.
  size_t count = 0;
  double error = 0;  // The largest.
};

struct TraceSummary {
  size_t steps = 0;              // The first so many pairs, which both sides have.
  std::optional<size_t> origin;  // The first of them that differs by more than rounding explains.
  std::string origin_name;
};

struct DiffReport {
  std::span<const PairReport> pairs_of(const PairGroup& group) const {
    return std::span(pairs).subspan(group.first, group.count);
  }
  // The groups that bear on the conclusion, as text.
  std::vector<std::string> reasons() const;
  std::string verdict_counts() const;  // "3 changed, 18 identical"

  Conclusion conclusion = Conclusion::same;
  std::string sentence;
  std::vector<PairGroup> groups;  // The odd one out comes first, and buffers that one side lacks come last.
  std::vector<PairReport> pairs;  // By their groups, and the worst of each first.
  std::vector<SettingDifference> settings;
  std::optional<TraceSummary> trace;
};

struct DiffOptions {
  Tolerance tolerance;
  const TensorFile* adapter = nullptr;  // B should then be A with this merged in.
  bool is_whole = true;                 // Otherwise only the pairs count, and not the models' settings.
  const DiffReport* earlier = nullptr;  // The pairs that it has just as they are, are not read again.
};

// Reads every value of the pairs.
DiffReport compare_models(const TensorFile& a, const TensorFile& b, const std::vector<TensorPair>& pairs,
                          TensorCache& cache, const DiffOptions& options = {});

}  // namespace tensorloupe
