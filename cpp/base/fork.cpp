#include "base/fork.h"

#include <pthread.h>

#include <atomic>
#include <thread>

namespace nnshim {
namespace {

std::atomic<uint32_t> generation = 1;
std::atomic<int> guards = 0;
std::atomic<int> pending_forks = 0;

void before_fork() {
  ++pending_forks;
  while (guards > 0) std::this_thread::yield();
}

void in_parent() { --pending_forks; }

void in_child() {
  ++generation;
  guards = 0;
  pending_forks = 0;
}

[[maybe_unused]] const int kRegistered = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

uint32_t process_generation() { return generation.load(std::memory_order_relaxed); }

ForkGuard::ForkGuard() {
  for (++guards; pending_forks > 0; ++guards) {
    --guards;
    while (pending_forks > 0) std::this_thread::yield();
  }
}

ForkGuard::~ForkGuard() { --guards; }

}  // namespace nnshim
