#pragma once

#include <sys/resource.h>

#include <algorithm>

namespace tensorloupe {

// Linux keeps a priority for each thread, and threads that this one starts inherit it.
inline void lower_thread_priority() { setpriority(PRIO_PROCESS, 0, std::min(getpriority(PRIO_PROCESS, 0) + 6, 19)); }

}  // namespace tensorloupe
