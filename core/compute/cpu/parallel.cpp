#include "core/compute/cpu/parallel.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>

#include "core/base/portable.h"
#include "core/base/progress.h"

namespace tensorloupe::cpu {

void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& work) {
  const int64_t pieces = divide_up(count, grain);
  const int64_t batch = int64_t{32} * tbb::this_task_arena::max_concurrency();
  for (int64_t done = 0; done < pieces; done += batch) {
    report_progress(done, pieces);
    tbb::parallel_for(done, std::min(done + batch, pieces),
                      [&](int64_t piece) { work(piece * grain, std::min(count, (piece + 1) * grain)); });
  }
}

}  // namespace tensorloupe::cpu
