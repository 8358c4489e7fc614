#pragma once

#include "core/compute/codecs.h"
#include "core/compute/statistics.h"

namespace tensorloupe {

// A Search as kernels run it.
template <class Value>
struct Matcher {
  Matcher(const Search& search, int64_t element_count)
      : target(search.target), wanted(value_of<Value>(search.value)), from(search.from), count(element_count) {}

  TL_PORTABLE bool matches(Value value) const {
    if (target == Search::For::value) return value == wanted;
    return !is_finite(value) && is_nan(value) == (target == Search::For::nan);
  }

  TL_PORTABLE int64_t distance_to(int64_t position) const {
    return position >= from ? position - from : position - from + count;
  }

  Search::For target;
  Value wanted;
  int64_t from;
  int64_t count;
};

}  // namespace tensorloupe
