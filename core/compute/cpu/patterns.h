#pragma once

#include <vector>

#include "tensorloupe/tensor.h"

namespace tensorloupe::cpu {

// How often each pattern of bits occurs in a 16-bit tensor on the host, which may be streamed.
std::vector<int64_t> count_patterns(const Tensor& tensor);

}  // namespace tensorloupe::cpu
