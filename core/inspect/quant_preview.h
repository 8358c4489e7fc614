#pragma once

#include "core/analysis/quantize/quantizing.h"
#include "core/viewing/diff_view.h"

namespace tensorloupe {

// The current tensor as the chosen scheme would leave it.
class QuantPreview {
 public:
  // Empty if the scheme does not suit the tensor.
  std::optional<Counterpart> counterpart_of(const TensorHandle& tensor);
  const std::string& problem() const { return problem_; }
  // Lets go of the tensor.
  void rest();

  QuantScheme scheme;

 private:
  // Kept, because each new storage would be computed anew.
  std::optional<std::pair<LazyTensor, QuantScheme>> made_from_;
  std::optional<Quantized> result_;
  std::string problem_;
};

}  // namespace tensorloupe
