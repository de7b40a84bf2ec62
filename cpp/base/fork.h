// The child of a fork has only the thread that forked, so it must not wait for any other.
#pragma once

#include <cstdint>

namespace nnshim {

// Never 0, and different in a child from what it was in any ancestor.
uint32_t process_generation();

// Holds off fork() while it lives, so that a child never inherits a lock that is held. It does not nest.
class ForkGuard {
 public:
  ForkGuard();
  ~ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
};

}  // namespace nnshim
