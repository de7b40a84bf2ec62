#include "base/interrupt.h"

#include <utility>

namespace nnshim {
namespace {

thread_local const Interruptible* innermost = nullptr;

}  // namespace

Interruptible::Interruptible(std::function<void()> poll)
    : poll_(std::move(poll)), outer_(std::exchange(innermost, this)) {}

Interruptible::~Interruptible() { innermost = outer_; }

void poll_interrupt() {
  const Interruptible* scope = innermost;
  if (scope == nullptr || !scope->poll_) return;
  // A signal handler may call back into the core, and that work is not the scope's.
  const Interruptible suspended(nullptr);
  scope->poll_();
}

}  // namespace nnshim
