#pragma once

#include <algorithm>
#include <functional>

#include "core/tensor/view.h"

namespace tensorloupe {

// A box of a view's indices, with both ends included.
struct Selection {
  bool operator==(const Selection&) const = default;
  bool is_one_element() const { return first == last; }
  bool contains(const Index& index) const {
    return std::ranges::equal(first, index, std::less_equal()) && std::ranges::equal(index, last, std::less_equal());
  }
  View narrow(View view) const {
    for (int axis = 0; axis < std::ssize(first); ++axis) view.slice(axis, first[axis], last[axis] - first[axis] + 1);
    return view;
  }

  Index first;
  Index last;
};

}  // namespace tensorloupe
