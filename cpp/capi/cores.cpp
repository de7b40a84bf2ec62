#include "capi/cores.h"

#include <sched.h>

#include <fstream>
#include <vector>

#include "base/text.h"

namespace nnshim::capi {

int default_threads() {
  cpu_set_t usable;
  if (sched_getaffinity(0, sizeof usable, &usable) != 0) return 1;
  std::vector<int> capacities;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &usable)) continue;
    // The kernel may leave the file out if all cores are alike.
    std::ifstream(str("/sys/devices/system/cpu/cpu", core, "/cpu_capacity")) >> capacities.emplace_back();
  }
  return threads_for(capacities);
}

}  // namespace nnshim::capi
