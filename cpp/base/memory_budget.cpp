#include "base/memory_budget.h"

#include <utility>

#include "base/text.h"

namespace nnshim {
namespace {

// The innermost Scope's. A plain pointer, so that a thread has nothing to destroy.
thread_local const std::shared_ptr<MemoryBudget>* current = nullptr;

}  // namespace

MemoryBudget::Scope::Scope(std::shared_ptr<MemoryBudget> budget)
    : budget_(std::move(budget)), outer_(std::exchange(current, budget_ ? &budget_ : nullptr)) {}

MemoryBudget::Scope::~Scope() { current = outer_; }

std::shared_ptr<void> MemoryBudget::charge(uint64_t bytes) {
  if (current == nullptr) return nullptr;
  MemoryBudget& budget = **current;
  const uint64_t limit = budget.limit_;
  uint64_t used = budget.used_;
  do {
    if (bytes > limit || used > limit - bytes) {
      throw OverBudget(str(bytes, " bytes more, with ", used, " in use, are past the memory limit of ", limit));
    }
  } while (!budget.used_.compare_exchange_weak(used, used + bytes));
  return {&budget, [owner = *current, bytes](void* /*budget*/) { owner->used_ -= bytes; }};
}

void MemoryBudget::foresee(uint64_t bytes) {
  const uint64_t limit = current != nullptr ? (*current)->limit_.load() : UINT64_MAX;
  if (bytes > limit) throw OverBudget(str("a run needs ", bytes, " bytes, past the memory limit of ", limit));
}

}  // namespace nnshim
