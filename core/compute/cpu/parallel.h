#pragma once

#include <cstdint>
#include <functional>

namespace tensorloupe::cpu {

// Elements in one piece of parallel work.
inline constexpr int64_t kGrain = int64_t{1} << 18;

int core_count();  // That this process may use.

// Calls work(first, end) for each `grain` of the items below `count`, on all cores. The pieces do not depend on the
// number of cores, so neither do the results. Reports progress, and can be cancelled.
void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& work);

}  // namespace tensorloupe::cpu
