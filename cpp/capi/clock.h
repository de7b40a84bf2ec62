#pragma once

#include <chrono>
#include <cstdint>

namespace nnshim::capi {

using Clock = std::chrono::steady_clock;

// Timeouts reach UINT64_MAX, so they are compared with this and never added to a time.
inline uint64_t nanoseconds_since(Clock::time_point start) {
  return std::chrono::nanoseconds(Clock::now() - start).count();
}

}  // namespace nnshim::capi
