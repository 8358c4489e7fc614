#pragma once

#include <map>

#include "core/analysis/compare/pair_report.h"
#include "core/formats/adapter.h"

namespace tensorloupe {

// An adapter's updates, by the tensors of the model that they are for.
class AdapterTargets {
 public:
  // Fails if it is no adapter that we can follow, or is for another model.
  AdapterTargets(const TensorFile& adapter, const TensorFile& base, const TensorFile& merged);

  // Empty unless the adapter has something for the pair.
  std::optional<Merge> hold(const TensorFile& base, const PairReport& report, TensorCache& cache) const;
  // Null if there is none for that tensor.
  const Update* update_for(size_t base_tensor) const {
    return updates_.contains(base_tensor) ? &updates_.at(base_tensor) : nullptr;
  }
  const LazyTensor* replacement_for(size_t merged_tensor) const {
    return replacements_.contains(merged_tensor) ? &replacements_.at(merged_tensor) : nullptr;
  }
  const std::string& assumption() const { return adapter_.assumption; }
  // What it has for tensors that neither model has.
  const std::vector<std::string>& strays() const { return strays_; }

 private:
  Adapter adapter_;
  std::map<size_t, Update> updates_;
  std::map<size_t, LazyTensor> replacements_;  // By the merged model's tensors.
  std::vector<std::string> strays_;
};

}  // namespace tensorloupe
