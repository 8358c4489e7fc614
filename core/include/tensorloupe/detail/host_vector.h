#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

namespace tensorloupe::detail {

// `fill` writes `count` elements at the pointer that it is given. std::vector<bool> has no such pointer.
template <class T, class Fill>
std::vector<T> host_vector(int64_t count, Fill fill) {
  if constexpr (std::is_same_v<T, bool>) {
    std::vector<uint8_t> bytes(count);
    fill(bytes.data());
    return {bytes.begin(), bytes.end()};
  } else {
    std::vector<T> values(count);
    fill(values.data());
    return values;
  }
}

}  // namespace tensorloupe::detail
