#pragma once

#include <map>
#include <set>

#include "core/analysis/compare/architectures.h"
#include "core/analysis/compare/pair_report.h"
#include "core/analysis/heads.h"

namespace tensorloupe {

// Which transforms each pair needs: by the rules of a GGUF's architecture, or else by what its peers have.
class Transforms {
 public:
  struct Account {
    std::string fault;    // One that is needed and lacking, or applied and not needed, as a clause.
    std::string warning;  // Likewise, as a sentence. Empty if the pair's own message says it all.
    std::string needed;   // Those that are rightly applied.
    bool is_assumed = false;
  };

  Transforms(const TensorFile& a, const TensorFile& b, std::span<const PairReport> reports);
  Account account_for(const PairReport& report) const;
  // Of the one that is a GGUF, if the other is not.
  std::optional<int> gguf_side() const { return gguf_side_; }

 private:
  struct Peers {
    int with = 0;
    int without = 0;
  };
  using Family = std::pair<Transform, std::string>;

  std::string target() const;
  const std::string& name(const PairReport& report, int side) const;
  const std::string& source_name(const PairReport& report) const { return name(report, gguf_side_ == 0 ? 1 : 0); }
  bool has(const PairReport& report, Transform transform) const;
  bool may_have(const PairReport& report, Transform transform) const;
  bool follows_flatten(const PairReport& report) const;
  Family family_of(const PairReport& report, Transform transform) const;
  std::optional<bool> peers_have(const PairReport& report, Transform transform) const;
  Account wrong_heads(const PairReport& report) const;
  Account fault_in(const PairReport& report, Transform transform, bool is_by_rule) const;

  std::array<const TensorFile*, 2> files_;
  std::array<HeadCounts, 2> heads_;
  std::optional<int> gguf_side_;
  std::string architecture_;
  std::optional<int> channels_first_side_;  // If the other's convolutions have them last.
  std::set<int64_t> channels_;
  std::set<int64_t> widths_;  // Of any layer's output.
  std::map<Family, Peers> peers_;
  std::map<int, Peers> oblong_;  // Transposed or not, by their rank.
};

}  // namespace tensorloupe
