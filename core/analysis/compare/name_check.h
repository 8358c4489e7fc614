#pragma once

#include <set>

#include "core/analysis/compare/pair_report.h"

namespace tensorloupe {

// Tensors that were paired by their values match by construction, so only their names can show a mix-up.
class NameCheck {
 public:
  NameCheck(const TensorFile& a, const TensorFile& b, std::span<const PairReport> reports);
  // Empty if nothing speaks against the pair.
  std::string objection_to(const TensorPair& pair) const;

 private:
  const std::string& name(const TensorPair& pair, int side) const;

  std::array<const TensorFile*, 2> files_;
  std::array<std::set<std::string>, 2> words_;
  std::array<std::set<std::string>, 2> roles_paired_by_name_;
  bool is_port_ = false;
};

}  // namespace tensorloupe
