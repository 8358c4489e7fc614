#pragma once

#include <map>
#include <set>

#include "core/analysis/roles.h"
#include "core/formats/tensor_file.h"

namespace tensorloupe {

// Short names for sets of a model's tensors.
class Subjects {
 public:
  explicit Subjects(const TensorFile& file);

  // "k_proj and q_proj of all 30 layers", "down_proj of layers 3 and 5" or "211 tensors". One keeps its name.
  std::string text(const std::vector<size_t>& tensors) const;
  std::string short_role(size_t tensor) const;
  bool are_most_of_their_layers(size_t tensors, const std::vector<int64_t>& layers) const;

 private:
  const TensorFile& file_;
  std::vector<RoleName> names_;
  std::map<std::string, std::set<std::string>> roles_by_ending_;
  std::map<int64_t, size_t> layer_sizes_;
};

}  // namespace tensorloupe
