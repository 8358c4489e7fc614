// Pairs renamed tensors: a few values of each suggest partners, and a full comparison decides.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/analysis/compare/explain.h"
#include "core/analysis/compare/pairing.h"
#include "core/analysis/pass.h"
#include "core/compute/picking.h"

namespace tensorloupe {
namespace {

constexpr int64_t kSamples = 128;
using Sample = std::vector<double>;

// Centred and of length 1, so that a dot product is a correlation. Empty if the values are all the same.
Sample normalized(Sample values) {
  std::ranges::replace_if(values, [](double value) { return !std::isfinite(value); }, 0);
  if (std::ranges::adjacent_find(values, std::not_equal_to()) == values.end()) return {};
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  double length = 0;
  for (double& value : values) length = std::hypot(length, value -= mean);
  for (double& value : values) value /= length;
  return values;
}

double correlation(const Sample& a, const Sample& b) {
  return a.size() == b.size() ? std::abs(std::inner_product(a.begin(), a.end(), b.begin(), 0.0)) : 0;
}

struct Signature {
  Signature(size_t pair_number, const Tensor& tensor) : pair(pair_number) {
    const int64_t count = tensor.layout.count();
    std::vector<int64_t> positions;
    // A stride of the golden ratio meets no row or column twice for long.
    const auto step = count <= kSamples ? 1 : static_cast<int64_t>(0.6180339887 * static_cast<double>(count)) | 1;
    for (int64_t i = 0, at = 0; i < std::min(count, kSamples); ++i, at = (at + step) % count) positions.push_back(at);
    exact = values_at(tensor, positions);
    std::ranges::replace_if(exact, [](double value) { return std::isnan(value); }, 0);
    scattered = normalized(exact);
    if (tensor.layout.rank() != 2) return;
    transposed = normalized(values_at(tensor.with_layout(tensor.layout.transposed()), positions));
    // Rotary orders leave the first row in place.
    positions.resize(std::min(tensor.layout.shape[1], kSamples));
    std::iota(positions.begin(), positions.end(), 0);
    constexpr size_t kTellingLength = 16;
    if (positions.size() >= kTellingLength) first_row = normalized(values_at(tensor, positions));
  }

  double likeness(const Signature& other) const {
    return std::max({correlation(scattered, other.scattered), correlation(transposed, other.scattered),
                     correlation(first_row, other.first_row)});
  }

  size_t pair;
  Sample exact, scattered, transposed, first_row;
};

// Different layers' norm weights can be much alike, so a small tensor must match closely.
bool is_plainly_related(const Explanation& explanation) {
  constexpr int64_t kLarge = 16384;
  if (!explanation.sums) return false;
  const PairSums& sums = *explanation.sums;
  if (sums.differing == 0 || explanation.verdict == Verdict::rounded) return true;
  if (explanation.verdict == Verdict::quantized) return true;
  constexpr int64_t kFewest = 16;
  return sums.finite >= kFewest && unexplained_share(sums) < (sums.finite >= kLarge ? 0.36
                                                              : sums.finite >= 1024 ? 0.05
                                                                                    : 0.01);
}

struct Candidates {
  std::vector<Signature> a, b;
};

class ContentPairer {
 public:
  ContentPairer(const TensorFile& a, const TensorFile& b, TensorCache& cache, std::vector<TensorPair>& pairs)
      : a_(a), b_(b), from_a_(cache), from_b_(cache), pairs_(pairs) {}

  void run() {
    // Only tensors of one shape, but for the order of the axes, can be the same.
    std::map<Shape, std::array<std::vector<size_t>, 2>> groups;
    for (size_t i = 0; i < pairs_.size(); ++i) {
      if (pairs_[i].by != PairedBy::nothing || work_for(lone(i)) == 0) continue;
      Shape shape = lone(i).layout.shape;
      std::ranges::sort(shape);
      groups[shape][pairs_[i].a ? 0 : 1].push_back(i);
    }
    std::erase_if(groups, [](const auto& group) { return group.second[0].empty() || group.second[1].empty(); });
    for_each_sized(
        groups, [](const auto& group) { return element_count(group.first) * std::ssize(group.second[0]); },
        [&](const auto& group) {
          Candidates candidates;
          for (const size_t i : group.second[0]) candidates.a.emplace_back(i, from_a_.load(lone(i)));
          for (const size_t i : group.second[1]) candidates.b.emplace_back(i, from_b_.load(lone(i)));
          join_equal(candidates);
          join_alike(candidates);
        });
    std::erase_if(pairs_, [](const TensorPair& pair) { return !pair.a && !pair.b; });
  }

 private:
  LazyTensor lone(size_t pair) const {
    return pairs_[pair].a ? pairs_[pair].a->tensor(a_) : pairs_[pair].b->tensor(b_);
  }
  bool is_lone(const Signature& signature) const {
    return pairs_[signature.pair].a.has_value() != pairs_[signature.pair].b.has_value();
  }

  bool try_to_join(const Signature& a, const Signature& b) {
    report_progress(0, 1);
    if (!is_plainly_related(explain(from_a_.load(lone(a.pair)), from_b_.load(lone(b.pair))))) return false;
    pairs_[a.pair].b = std::exchange(pairs_[b.pair].b, std::nullopt);
    pairs_[a.pair].by = PairedBy::content;
    return true;
  }

  // In order, which is the best guess among several tensors of ones.
  void join_equal(const Candidates& candidates) {
    std::multimap<Sample, const Signature*> theirs;
    for (const Signature& b : candidates.b) theirs.emplace(b.exact, &b);
    for (const Signature& a : candidates.a) {
      const auto first = theirs.lower_bound(a.exact);
      if (first != theirs.end() && first->first == a.exact && try_to_join(a, *first->second)) theirs.erase(first);
    }
  }

  void join_alike(Candidates& candidates) {
    constexpr size_t kMostPairings = size_t{1} << 24;
    constexpr double kLeastLikeness = 0.7;
    for (auto* side : {&candidates.a, &candidates.b})
      std::erase_if(*side, [&](const Signature& signature) { return !is_lone(signature); });
    if (candidates.a.size() * candidates.b.size() > kMostPairings) {
      for (const auto* side : {&candidates.a, &candidates.b}) {
        for (const Signature& signature : *side) pairs_[signature.pair].search_was_cut = true;
      }
      return;
    }
    std::vector<std::tuple<double, const Signature*, const Signature*>> likely;
    for (const Signature& a : candidates.a) {
      report_progress(0, 1);
      std::vector<std::pair<double, const Signature*>> partners;
      for (const Signature& b : candidates.b) {
        const double likeness = a.likeness(b);
        if (likeness > kLeastLikeness || candidates.a.size() * candidates.b.size() <= 4)
          partners.emplace_back(-likeness, &b);
      }
      constexpr size_t kMostTries = 3;
      std::ranges::sort(partners);
      for (const auto& [rank, b] : std::span(partners).first(std::min(partners.size(), kMostTries)))
        likely.emplace_back(rank, &a, b);
    }
    std::ranges::sort(likely);
    for (const auto& [rank, a, b] : likely) {
      if (is_lone(*a) && is_lone(*b)) try_to_join(*a, *b);
    }
  }

  const TensorFile& a_;
  const TensorFile& b_;
  PassLoader from_a_;
  PassLoader from_b_;
  std::vector<TensorPair>& pairs_;
};

}  // namespace

void pair_by_content(const TensorFile& a, const TensorFile& b, TensorCache& cache, std::vector<TensorPair>& pairs) {
  ContentPairer(a, b, cache, pairs).run();
}

}  // namespace tensorloupe
