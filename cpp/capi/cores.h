// How many threads suit the processor.
#pragma once

#include <algorithm>
#include <span>

namespace nnshim::capi {

// Given each usable core's relative speed: one thread for each core that is not of the slowest kind, since a little
// core would hold the others up, and no more than a phone can keep cool.
inline int threads_for(std::span<const int> capacities) {
  constexpr int kMost = 4;
  if (capacities.empty()) return 1;
  const int slowest = *std::min_element(capacities.begin(), capacities.end());
  const auto fast = std::ssize(capacities) - std::count(capacities.begin(), capacities.end(), slowest);
  return std::min(static_cast<int>(fast > 0 ? fast : std::ssize(capacities)), kMost);
}

// For the cores on which this thread may run.
int default_threads();

}  // namespace nnshim::capi
