#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/analysis/compare/alignment.h"

namespace tensorloupe {

enum class Verdict : uint8_t {
  identical,
  renamed,
  rounded,
  quantized,
  transposed,
  rows_permuted,
  scaled,
  changed,
  shape_differs,
  missing,
  added
};
std::string_view verdict_name(Verdict verdict);

// How tensor b differs from tensor a.
struct Explanation {
  Verdict verdict = Verdict::identical;
  std::string message;
  Alignment alignment;
  std::optional<PairSums> sums;  // After the alignment. Empty if elements cannot be paired.
  Index worst;                   // In a, if `sums` has a difference.
  std::optional<DType> rounded_to;
  std::optional<double> factor;
  std::optional<int> rank;
};

// By the values alone.
Explanation explain(const Tensor& a, const Tensor& b, const Tolerance& tolerance = {});

// b - a, and 0 where both are the same NaN or infinity. The shapes must agree.
LazyTensor lazy_difference(const LazyTensor& a, const LazyTensor& b);

std::string percent_text(double share);
std::string cosine_text(double cosine);
std::string largest_error_text(const PairSums& sums);

}  // namespace tensorloupe
