// Lets a front end stop loading, converting or compiling, without a callback passed through every layer of the core.
#pragma once

#include <functional>

namespace nnshim {

// While it lives, poll_interrupt() on this thread calls `poll`, which throws to stop the work.
class Interruptible {
 public:
  explicit Interruptible(std::function<void()> poll);
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

 private:
  friend void poll_interrupt();

  std::function<void()> poll_;
  const Interruptible* outer_;
};

// Called for each layer, step and weight that is built.
void poll_interrupt();

}  // namespace nnshim
