#pragma once

#include <array>
#include <map>

#include "core/analysis/compare/pairing.h"
#include "core/analysis/pass.h"
#include "core/analysis/roles.h"

namespace tensorloupe {

// The pairs so far, for the steps that find more. Side 0 is A.
class Pairer {
 public:
  Pairer(const TensorFile& a, const TensorFile& b);

  const TensorFile& file(int side) const { return *files_.at(side); }
  const LazyTensor& tensor(int side, size_t index) const { return file(side).tensors[index].tensor; }
  const std::string& name(int side, size_t index) const { return file(side).tensors[index].weight_name(); }
  const std::vector<Weight>& weights(int side) const { return weights_.at(side); }
  bool is_lone(int side, size_t index) const { return uses_.at(side)[index] == 0; }
  std::vector<Weight> lone(int side) const;
  const std::vector<TensorPair>& pairs() const { return pairs_; }

  void add(int side, PairSide own, PairSide other, PairedBy by);
  void remove_if(const std::function<bool(const TensorPair&)>& test);
  void note_cut_search(int side, size_t index) { was_cut_.at(side)[index] = true; }
  // With the lone ones, in A's order.
  std::vector<TensorPair> finish() &&;

 private:
  std::array<const TensorFile*, 2> files_;
  std::array<std::vector<Weight>, 2> weights_;
  std::array<std::vector<int>, 2> uses_;
  std::array<std::vector<bool>, 2> was_cut_;
  std::vector<TensorPair> pairs_;
};

// The weights of each role, in the order of their layers.
struct RoleMember {
  size_t index;
  RoleName name;
};
std::map<std::string, std::vector<RoleMember>> by_role(std::span<const Weight> weights);

// Joins the lone tensors whose values are plainly related. Then, where most of a role have found one role, the rest
// follow, so that a damaged or misplaced tensor meets the one that it should equal.
void pair_by_content(Pairer& pairer, TensorCache& cache);
// Finds lone tensors inside fused or stacked ones.
void pair_by_parts(Pairer& pairer, TensorCache& cache);

}  // namespace tensorloupe
