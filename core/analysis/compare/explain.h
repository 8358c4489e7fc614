#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/analysis/compare/alignment.h"
#include "core/analysis/compare/change_shape.h"
#include "core/analysis/compare/pattern.h"
#include "core/analysis/compare/quantizer_fit.h"
#include "core/analysis/compare/value_maps.h"

namespace tensorloupe {

enum class Verdict : uint8_t {
  identical,
  renamed,
  rounded,
  quantized,
  transposed,
  rows_permuted,
  permuted,
  reinterpreted,
  swapped,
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
  std::optional<View> undo;      // Of b, if a view can undo the alignment.
  std::optional<PairSums> sums;  // After the alignment. Empty if elements cannot be paired.
  Index worst;                   // In a, if `sums` has a difference.

  // The rest is about what the alignment leaves.
  Verdict residual = Verdict::identical;
  std::string clause;  // Such as "rounded to bf16".
  bool a_is_coarser = false;
  std::optional<DType> rounded_to;
  std::optional<QuantizerFit> fit;
  bool keeps_order = true;  // Within each block that is quantized.
  std::optional<ValueMap> map;
  std::optional<double> factor;
  std::optional<int> rank;
  std::optional<ChangedLines> lines;
  std::optional<Pattern> pattern;              // Of the cells as they lie. Empty if none is past the tolerance.
  std::shared_ptr<const Explanation> overlap;  // Of the part that both have, if one has more along an axis.
};

// By the values alone.
Explanation explain(const Tensor& a, const Tensor& b, const Tolerance& tolerance = {});

// As they lie, and with no search for a cause.
Explanation measure(const Tensor& a, const Tensor& b, const Tolerance& tolerance = {});

std::string percent_text(double share);
std::string cosine_text(double cosine);
std::string largest_error_text(const PairSums& sums);

}  // namespace tensorloupe
