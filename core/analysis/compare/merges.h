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
