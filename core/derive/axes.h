#pragma once

#include "core/compute/folds.h"
#include "core/derive/term.h"

// What a formula does across elements. Negative axes count from the end. As in term.h, nothing is computed yet.
namespace tensorloupe {

int axis_within(const Shape& shape, int64_t axis);

AxisOrigins origins_through(const View& view, const AxisOrigins& before);
Term viewed_by(std::string_view expression, const Term& term);
Term diagonal_of(const Term& term, int64_t offset, int64_t first_axis, int64_t second_axis);
Term concatenated(std::span<const Term> terms, int64_t axis);
Term stacked(std::span<const Term> terms, int64_t axis);
Term matrix_product(const Term& left, const Term& right);

struct Along {
  std::optional<std::vector<int64_t>> axes;  // Empty for all.
  bool keeps_axes = false;
};
Term sum_along(const Term& term, const Along& along);
Term mean_along(const Term& term, const Along& along);
Term norm_along(const Term& term, const Along& along);
Term variance_along(const Term& term, const Along& along, double ddof);
Term extreme_along(Fold which, const Term& term, const Along& along, bool gives_place = false);

}  // namespace tensorloupe
