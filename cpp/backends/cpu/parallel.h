#pragma once

#include <algorithm>
#include <cstdint>

#include "base/thread_pool.h"

namespace nnshim::cpu {

// Calls `work(begin, end, thread)` on ranges that cover [0, units). Work on few bytes stays on this thread, whose
// cache holds them.
void for_ranges(Team& team, int64_t units, int64_t bytes, const auto& work) {
  constexpr int64_t kBytesPerTask = int64_t{96} << 10;
  const int64_t tasks = team.threads() == 1 ? 1 : std::min({units, bytes / kBytesPerTask, int64_t{team.threads()}});
  if (tasks <= 1) return work(0, units, 0);
  team.parallel_for(tasks,
                    [&](int64_t task, int thread) { work(units * task / tasks, units * (task + 1) / tasks, thread); });
}

}  // namespace nnshim::cpu
