#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/analysis/compare/explain.h"
#include "core/analysis/compare/pairing.h"

namespace tensorloupe {

struct PairReport {
  // Beyond the tolerance, or in more than values.
  bool differs() const;
  // Its verdict's name, or "unreadable".
  std::string_view label() const;
  // The relative error, the largest error and the cosine, as text. Empty where there is none.
  std::array<std::string, 3> figures() const;

  TensorPair pair;
  Explanation explanation;
  std::string warning;
  LazyTensor a, b;      // As they were compared.
  std::string problem;  // Why they could not be read. There is then no explanation.
};

// Reads every value of the pairs, except of those that `earlier` has just as they are. The worst come first.
std::vector<PairReport> compare_pairs(const TensorFile& a, const TensorFile& b, const std::vector<TensorPair>& pairs,
                                      TensorCache& cache, const Tolerance& tolerance,
                                      std::span<const PairReport> earlier = {});
// By name, then by content.
std::vector<TensorPair> pair_tensors(const TensorFile& a, const TensorFile& b, TensorCache& cache);

// "3 changed, 18 identical"
std::string verdict_counts(std::span<const PairReport> reports);

}  // namespace tensorloupe
