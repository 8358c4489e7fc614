#include "core/analysis/compare/pairer.h"

#include <algorithm>

namespace tensorloupe {

Pairer::Pairer(const TensorFile& a, const TensorFile& b) : files_{&a, &b}, weights_{weights_of(a), weights_of(b)} {
  for (const int side : {0, 1}) {
    uses_.at(side).resize(file(side).tensors.size());
    was_cut_.at(side).resize(file(side).tensors.size());
  }
}

std::vector<Weight> Pairer::lone(int side) const {
  std::vector<Weight> found = weights(side);
  std::erase_if(found, [&](const Weight& weight) { return !is_lone(side, weight.index); });
  return found;
}

void Pairer::add(int side, PairSide own, PairSide other, PairedBy by) {
  if (side == 1) std::swap(own, other);
  ++uses_[0][own.index];
  ++uses_[1][other.index];
  pairs_.push_back({std::move(own), std::move(other), by});
}

void Pairer::remove_if(const std::function<bool(const TensorPair&)>& test) {
  std::erase_if(pairs_, [&](const TensorPair& pair) {
    if (!test(pair)) return false;
    --uses_[0][pair.a->index];
    --uses_[1][pair.b->index];
    return true;
  });
}

std::vector<TensorPair> Pairer::finish() && {
  const size_t paired = pairs_.size();
  for (const int side : {0, 1}) {
    std::map<size_t, int64_t> covered;
    for (const TensorPair& pair : std::span(pairs_).first(paired)) {
      if (const PairSide& own = *pair.side(side); own.view) covered[own.index] += element_count(own.view->shape());
    }
    for (const Weight& weight : weights(side)) {
      const auto parts = covered.find(weight.index);
      const int64_t left = parts == covered.end() ? 0 : tensor(side, weight.index).layout.count() - parts->second;
      if (!is_lone(side, weight.index) && left <= 0) continue;
      TensorPair& pair = pairs_.emplace_back();
      (side == 0 ? pair.a : pair.b) = PairSide{weight.index};
      pair.search_was_cut = was_cut_.at(side)[weight.index];
      pair.values_left = left;
    }
  }
  std::ranges::stable_sort(pairs_, {}, [](const TensorPair& pair) { return pair.a ? pair.a->index : SIZE_MAX; });
  return std::move(pairs_);
}

std::map<std::string, std::vector<RoleMember>> by_role(std::span<const Weight> weights) {
  std::map<std::string, std::vector<RoleMember>> roles;
  for (const Weight& weight : weights) {
    RoleName name(weight.name);
    std::vector<RoleMember>& members = roles[name.role];
    members.push_back({weight.index, std::move(name)});
  }
  for (auto& [role, members] : roles)
    std::ranges::stable_sort(members, {},
                             [](const RoleMember& one) { return std::pair(one.name.layer, one.name.expert); });
  return roles;
}

}  // namespace tensorloupe
