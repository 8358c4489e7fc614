#pragma once

#include <array>
#include <functional>

#include "core/analysis/pass.h"

namespace tensorloupe {

// One for each model that the work reads.
using PassLoaders = std::array<PassLoader, 2>;

// Calls work(item, loaders) for each of `items`, several at once, so that one tensor is read while another is computed
// on. `tensor_of` gives an item's main tensor, or null. Of several failures, that of the first item is thrown.
void run_pass(TensorCache& cache, size_t items, const std::function<const LazyTensor*(size_t)>& tensor_of,
              const std::function<void(size_t, PassLoaders&)>& work);

}  // namespace tensorloupe
