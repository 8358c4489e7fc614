#include "core/analysis/spectra.h"

#include "core/analysis/pass_runner.h"
#include "core/analysis/roles.h"

namespace tensorloupe {

bool is_weight_matrix(const NamedTensor& named) {
  const auto long_axes = std::ranges::count_if(named.tensor.layout.shape, [](int64_t size) { return size > 1; });
  const bool is_mask = is_named_mask(named.name) || (named.name.ends_with(".bias") && named.tensor.layout.rank() == 4);
  return long_axes >= 2 && holds_reals(named.tensor.dtype) && !named.is_packed && !is_mask;
}

std::vector<TensorSpectrum> spectra_of(std::span<const NamedTensor> tensors,
                                       const std::function<bool(const NamedTensor&)>& is_wanted, TensorCache& cache,
                                       std::span<const TensorSpectrum> earlier) {
  std::vector<TensorSpectrum> spectra(tensors.size());
  std::vector<std::optional<LazyTensor>> matrices(tensors.size());
  for (size_t index = 0; index < tensors.size(); ++index) {
    const bool is_known = index < earlier.size() && earlier[index].tensor == tensors[index].tensor;
    spectra[index] = is_known ? earlier[index] : TensorSpectrum{tensors[index].tensor};
    if (!is_known && is_wanted(tensors[index])) matrices[index] = as_one_matrix(tensors[index].tensor);
  }
  run_pass(
      cache, tensors.size(), [&](size_t index) { return matrices[index] ? &*matrices[index] : nullptr; },
      [&](size_t index, PassLoaders& loaders) {
        try {
          if (matrices[index])
            spectra[index].spectrum = std::make_shared<const Spectrum>(loaders.front().load(*matrices[index]));
        } catch (const Error& error) {
          spectra[index].problem = error.what();
        }
      });
  return spectra;
}

}  // namespace tensorloupe
