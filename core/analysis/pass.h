#pragma once

#include <span>
#include <vector>

#include "core/base/progress.h"
#include "core/formats/tensor_file.h"
#include "core/store/tensor_cache.h"

// Going once through a model.
namespace tensorloupe {

// Pushes nothing out of the cache, yet reads a storage only once for the neighbours that share it.
class PassLoader {
 public:
  // The CPU is through a small tensor before a GPU has answered, which adds up where there are many.
  explicit PassLoader(TensorCache& cache, bool keeps_small_on_host = false)
      : cache_(cache), keeps_small_on_host_(keeps_small_on_host) {}
  Tensor load(const LazyTensor& tensor);
  // For work that reads each value once, and then a few again.
  Tensor load_once(const LazyTensor& tensor);

 private:
  TensorCache& cache_;
  LazyStorage::Pointer last_;
  Storage storage_;
  bool keeps_small_on_host_;
};

// Calls work(item) for each, with a share of the progress that suits size(item).
template <class Items, class Size, class Work>
void for_each_sized(Items&& items, const Size& size, const Work& work) {
  int64_t total = 0;
  for (const auto& item : items) total += size(item) + 1;
  int64_t done = 0;
  for (auto&& item : items) {
    const int64_t share = size(item) + 1;
    report_progress(done, total);
    const ProgressScope scope(done, share, total);
    work(item);
    done += share;
  }
}

// 0 for a damaged tensor, whose size is only a claim.
int64_t work_for(const LazyTensor& tensor);

// The tensors that stand for a model's weights: where there are decoded ones, those instead of their parts.
struct Weight {
  size_t index;
  std::string_view name;
};
std::vector<Weight> weights_of(const TensorFile& file);
// As choose_tensors, among those. A pattern that matches none of them may match parts.
std::vector<size_t> choose_weights(const TensorFile& file, std::span<const std::string> patterns);

// Also in a file that holds nothing else.
bool is_training_state(const NamedTensor& named);
// Floating-point, complex or quantized.
bool holds_reals(DType dtype);

}  // namespace tensorloupe
