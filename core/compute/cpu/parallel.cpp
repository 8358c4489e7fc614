#include "core/compute/cpu/parallel.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <memory>

#include "core/base/portable.h"
#include "core/base/progress.h"

namespace tensorloupe::cpu {

int core_count() { return tbb::this_task_arena::max_concurrency(); }

void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& work) {
  const int64_t pieces = divide_up(count, grain);
  // The cores are taken already, and each has its part of the data in its own cache.
  thread_local bool is_nested = false;
  if (is_nested) {
    for (int64_t first = 0; first < count; first += grain) work(first, std::min(count, first + grain));
    return;
  }
  if (pieces == 1) {
    report_progress(0, 1);
    return work(0, count);
  }
  const int64_t batch = int64_t{32} * core_count();
  for (int64_t done = 0; done < pieces; done += batch) {
    report_progress(done, pieces);
    tbb::parallel_for(done, std::min(done + batch, pieces), [&](int64_t piece) {
      const std::unique_ptr<bool, void (*)(bool*)> unnest(&is_nested, [](bool* flag) { *flag = false; });
      is_nested = true;
      work(piece * grain, std::min(count, (piece + 1) * grain));
    });
  }
}

}  // namespace tensorloupe::cpu
