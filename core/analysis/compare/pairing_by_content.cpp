// Pairs renamed tensors: a few values of each suggest partners, and a full comparison decides.
#include <algorithm>
#include <set>

#include "core/analysis/compare/pairer.h"
#include "core/analysis/compare/signature.h"

namespace tensorloupe {
namespace {

struct Candidate {
  size_t index;
  std::optional<int64_t> layer;
  Signature signature;
};

class ContentPairer {
 public:
  ContentPairer(Pairer& pairer, TensorCache& cache) : pairer_(pairer), cache_(cache), from_a_(cache), from_b_(cache) {}

  void run() {
    std::map<int64_t, std::array<std::vector<size_t>, 2>> by_size;
    for (const int side : {0, 1}) {
      for (const Weight& weight : pairer_.lone(side))
        by_size[work_for(pairer_.tensor(side, weight.index))].at(side).push_back(weight.index);
    }
    std::erase_if(by_size, [](const auto& group) {
      return group.first == 0 || group.second[0].empty() || group.second[1].empty();
    });
    for_each_sized(
        by_size, [](const auto& group) { return group.first * std::ssize(group.second[0]); },
        [&](const auto& group) {
          for (const int side : {0, 1}) {
            candidates_.at(side).clear();
            for (const size_t index : group.second.at(side))
              candidates_.at(side).push_back(
                  {index, LayerName(pairer_.name(side, index)).layer, {pairer_.tensor(side, index), cache_}});
          }
          join_equal(true);
          join_equal(false);
          join_alike();
        });
  }

 private:
  bool try_to_join(const Candidate& a, const Candidate& b) {
    report_progress(0, 1);
    if (!pairer_.is_lone(0, a.index) || !pairer_.is_lone(1, b.index) ||
        !is_plainly_related(
            explain(from_a_.load(pairer_.tensor(0, a.index)), from_b_.load(pairer_.tensor(1, b.index)))))
      return false;
    pairer_.add(0, {a.index}, {b.index}, PairedBy::content);
    return true;
  }

  void drop_paired() {
    for (const int side : {0, 1})
      std::erase_if(candidates_.at(side), [&](const Candidate& one) { return !pairer_.is_lone(side, one.index); });
  }

  // In order, which is the best guess among several tensors of ones.
  void join_equal(bool within_layer) {
    const auto key_of = [&](const Candidate& one) {
      return std::pair(within_layer ? one.layer : std::nullopt, one.signature.exact);
    };
    std::multimap<std::pair<std::optional<int64_t>, std::vector<double>>, const Candidate*> theirs;
    for (const Candidate& b : candidates_[1]) theirs.emplace(key_of(b), &b);
    for (const Candidate& a : candidates_[0]) {
      const auto first = theirs.lower_bound(key_of(a));
      if (first != theirs.end() && first->first == key_of(a) && try_to_join(a, *first->second)) theirs.erase(first);
    }
    drop_paired();
  }

  void join_alike() {
    constexpr size_t kMostPairings = size_t{1} << 24;
    constexpr size_t kMostTries = 3;
    constexpr size_t kFewPairings = size_t{1} << 16;
    const size_t pairings = candidates_[0].size() * candidates_[1].size();
    if (pairings > kMostPairings) {
      for (const int side : {0, 1}) {
        for (const Candidate& one : candidates_.at(side)) pairer_.note_cut_search(side, one.index);
      }
      return;
    }
    std::vector<std::tuple<double, const Candidate*, const Candidate*>> likely;
    for (const Candidate& a : candidates_[0]) {
      report_progress(0, 1);
      std::vector<std::pair<double, const Candidate*>> partners;
      for (const Candidate& b : candidates_[1]) {
        const double likeness = a.signature.likeness(b.signature);
        // Constants are like nothing, and tensors that are much the same in every layer are like everything.
        const bool are_neighbours = a.layer && a.layer == b.layer;
        if (likeness > kLeastLikeness || pairings <= 4 || (are_neighbours && likeness == 0 && pairings <= kFewPairings))
          partners.emplace_back(-likeness - (are_neighbours ? 0.02 : 0), &b);
      }
      std::ranges::sort(partners);
      for (const auto& [rank, b] : std::span(partners).first(std::min(partners.size(), kMostTries)))
        likely.emplace_back(rank, &a, b);
    }
    std::ranges::sort(likely);
    for (const auto& [rank, a, b] : likely) try_to_join(*a, *b);
  }

  Pairer& pairer_;
  TensorCache& cache_;
  PassLoader from_a_;
  PassLoader from_b_;
  std::array<std::vector<Candidate>, 2> candidates_;
};

using Members = std::vector<RoleMember>;

// First with first, or if one has more, by their numbers. Empty if the sizes speak against it.
std::vector<std::pair<size_t, size_t>> counterparts_in(const Pairer& pairer, const Members& ours,
                                                       const Members& theirs) {
  const auto numbers = [](const RoleMember& one) { return std::pair(one.name.layer, one.name.expert); };
  std::vector<std::pair<size_t, size_t>> found;
  for (size_t i = 0; i < ours.size(); ++i) {
    const auto other = ours.size() == theirs.size() ? theirs.begin() + static_cast<int64_t>(i)
                                                    : std::ranges::lower_bound(theirs, numbers(ours[i]), {}, numbers);
    if (other == theirs.end() || (ours.size() != theirs.size() && numbers(*other) != numbers(ours[i]))) continue;
    if (pairer.tensor(0, ours[i].index).layout.count() != pairer.tensor(1, other->index).layout.count()) return {};
    found.emplace_back(ours[i].index, other->index);
  }
  return found;
}

void follow_roles(Pairer& pairer, const std::array<std::map<std::string, Members>, 2>& roles) {
  std::map<std::pair<std::string, std::string>, size_t> votes;
  for (const TensorPair& pair : pairer.pairs()) {
    if (pair.by == PairedBy::content)
      ++votes[{RoleName(pairer.name(0, pair.a->index)).role, RoleName(pairer.name(1, pair.b->index)).role}];
  }
  std::vector<std::pair<std::pair<std::string, std::string>, size_t>> ranked(votes.begin(), votes.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  std::array<std::set<std::string>, 2> settled;
  std::array<std::set<size_t>, 2> moved;
  std::vector<std::pair<size_t, size_t>> due;
  for (const auto& [names, count] : ranked) {
    if (!roles[0].contains(names.first) || !roles[1].contains(names.second)) continue;
    const Members& ours = roles[0].at(names.first);
    const Members& theirs = roles[1].at(names.second);
    const size_t fewer = std::min(ours.size(), theirs.size());
    if (fewer < 2 || 2 * count < fewer || settled[0].contains(names.first) || settled[1].contains(names.second))
      continue;
    settled[0].insert(names.first);
    settled[1].insert(names.second);
    for (const auto& [a, b] : counterparts_in(pairer, ours, theirs)) {
      due.emplace_back(a, b);
      moved[0].insert(a);
      moved[1].insert(b);
    }
  }
  pairer.remove_if(
      [&](const TensorPair& pair) { return moved[0].contains(pair.a->index) || moved[1].contains(pair.b->index); });
  for (const auto& [a, b] : due) pairer.add(0, {a}, {b}, PairedBy::content);
}

}  // namespace

void pair_by_content(Pairer& pairer, TensorCache& cache) {
  const std::array roles{by_role(pairer.lone(0)), by_role(pairer.lone(1))};
  ContentPairer(pairer, cache).run();
  follow_roles(pairer, roles);
}

}  // namespace tensorloupe
