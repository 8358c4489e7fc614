#include "core/formats/limits.h"

#include "core/base/text.h"

namespace tensorloupe {

void check_header_size(int64_t bytes) {
  if (bytes > kLargestHeader)
    fail("the header takes {} or more; the limit is {}", counted(bytes, "byte"), with_commas(kLargestHeader));
}

void check_tensor_count(int64_t count) {
  if (count > kMostTensors) fail("there are more than {} tensors, which is the limit", with_commas(kMostTensors));
}

void check_nesting(int depth) {
  if (depth > kDeepestNesting) fail("values are nested more than {} deep", kDeepestNesting);
}

void TreeLimits::add_node(int depth) {
  check_nesting(depth);
  if (++nodes_ > kMostValues) fail("there are more than {} values outside any tensor", with_commas(kMostValues));
}

}  // namespace tensorloupe
