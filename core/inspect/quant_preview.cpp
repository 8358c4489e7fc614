#include "core/inspect/quant_preview.h"

namespace tensorloupe {

void QuantPreview::rest() {
  made_from_.reset();
  result_.reset();
  problem_.clear();
}

std::optional<Counterpart> QuantPreview::counterpart_of(const TensorHandle& tensor) {
  if (const std::pair wanted(tensor.state().whole, scheme); made_from_ != wanted) {
    rest();
    made_from_ = wanted;
    try {
      result_ = lazy_quantized(wanted.first, scheme);
    } catch (const Error& error) {
      problem_ = error.what();
    }
  }
  if (!result_) return std::nullopt;
  return Counterpart{.tensor = result_->tensor,
                     .label_a = "Original",
                     .label_b = scheme.text(),
                     .label_difference = "Error",
                     .needs_verdict = false,
                     .block = result_->block};
}

}  // namespace tensorloupe
