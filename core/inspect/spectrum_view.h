#pragma once

#include "core/derive/spectrum.h"
#include "core/viewing/diff_view.h"

namespace tensorloupe {

// The spectrum of the matrix on screen, and its approximation of a chosen rank.
class SpectrumView {
 public:
  SpectrumView(TensorCache& cache, TaskQueue& queue) : cache_(cache), spectrum(queue), low_rank(queue) {}

  // Call once a frame while it is wanted. Returns whether there is a matrix.
  bool follow(const Viewer& viewer);
  // Stops, and lets go of the tensor.
  void rest();
  // If the matrix is one of several that are scrubbed through, the view that leaves it alone.
  static std::optional<View> slice_on_screen(const Viewer& viewer);
  std::optional<Counterpart> counterpart();

 private:
  TensorCache& cache_;
  uint64_t scene_ = 0;
  std::optional<std::pair<LazyTensor, AxisChoice>> made_from_;
  std::optional<LazyTensor> matrix_;
  bool is_whole_view_ = false;
  std::optional<std::tuple<LazyTensor, int64_t, LazyTensor>> approximation_;  // The matrix, the rank and the result.

 public:
  Latest<LazyTensor, Spectrum> spectrum;
  Latest<LazyTensor, LowRank> low_rank;
  int64_t rank = 0;  // 0 for no approximation.
};

}  // namespace tensorloupe
