#pragma once

#include <map>

#include "core/analysis/compare/pair_report.h"
#include "core/formats/adapter.h"

namespace tensorloupe {

// An adapter's updates, by the tensors of the model that they are for.
class AdapterTargets {
 public:
  // Fails if it is no adapter that we can follow, or is for another model.
  AdapterTargets(const TensorFile& adapter, const TensorFile& base);

  // The base, with the weights that the adapter has whole.
  TensorFile with_replacements(TensorFile base) const;
  // Empty unless the adapter has an update for the pair.
  std::optional<Merge> hold(const TensorFile& base, const PairReport& report, TensorCache& cache) const;
  std::vector<std::string> caveats() const;

 private:
  Adapter adapter_;
  std::map<size_t, Update> updates_;
  std::map<size_t, LazyTensor> replacements_;
  std::vector<std::string> strays_;
};

}  // namespace tensorloupe
