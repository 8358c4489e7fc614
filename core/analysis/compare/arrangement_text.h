#pragma once

#include <string>

#include "core/analysis/compare/alignment.h"

namespace tensorloupe {

// What b is, compared with a: "transposed and mirrored along axes 0 and 1". `shape` is a's.
std::string arrangement_text(const Alignment& alignment, const Shape& shape);
// The view of b that has a's order. Empty if the order is too irregular for one.
std::optional<View> undoing_view(const Alignment& alignment, const Shape& shape);
// Whether order[i] is the place of i among the numbers sorted as text: 0, 1, 10, 11, 2…
bool is_text_order(std::span<const int64_t> order);

}  // namespace tensorloupe
