// Long work with the GIL released, which Ctrl-C can still stop.
#pragma once

#include <chrono>
#include <ctime>

#include "base/interrupt.h"
#include "bindings/bindings.h"
#include "bindings/gil.h"

namespace nnshim::bindings {

// Lets Python's signal handlers run now and then, and throws what they raise.
class SignalPoll {
 public:
  void operator()() {
    if (now() - last_ < kInterval) return;
    const WithGil locked;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    last_ = now();
  }

 private:
  static constexpr std::chrono::milliseconds kInterval{100};

  // The coarse clock takes a few nanoseconds to read.
  static std::chrono::nanoseconds now() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }

  std::chrono::nanoseconds last_ = now();
};

// For all but runs, which poll between steps: they convert under locks that a thread with the GIL may be waiting for.
class Unlocked {
  Interruptible interruptible_{SignalPoll()};
  WithoutGil released_;
};

}  // namespace nnshim::bindings
