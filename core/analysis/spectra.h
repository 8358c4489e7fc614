#pragma once

#include <memory>

#include "core/derive/spectrum.h"
#include "core/formats/tensor_file.h"

namespace tensorloupe {

struct TensorSpectrum {
  LazyTensor tensor;
  std::shared_ptr<const Spectrum> spectrum;  // Null unless it is a matrix, or if there is a problem.
  std::string problem;
};

// Real numbers along two axes or more, and neither codes nor a mask.
bool is_weight_matrix(const NamedTensor& named);

// One for each tensor; see as_one_matrix. Those that `earlier` has are not computed again.
std::vector<TensorSpectrum> spectra_of(std::span<const NamedTensor> tensors,
                                       const std::function<bool(const NamedTensor&)>& is_wanted, TensorCache& cache,
                                       std::span<const TensorSpectrum> earlier = {});

}  // namespace tensorloupe
