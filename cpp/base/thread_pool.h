// Worker threads that spin between the loops of one run, and sleep between runs.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/function_ref.h"

namespace nnshim {

class ThreadPool {
 public:
  // `threads` counts the caller. Workers start when first needed, and again in the child of a fork.
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int threads() const { return threads_; }

 private:
  friend class Team;
  class Workers;

  bool try_take();
  void release();
  void abandon_inherited_workers();

  int threads_;
  // The process generation of the Team that holds the workers. An ancestor's hold does not count.
  std::atomic<uint32_t> holder_ = 0;
  std::unique_ptr<Workers> workers_;
};

// One run's hold on a pool. A run that finds the workers taken goes on alone rather than wait.
class Team {
 public:
  explicit Team(ThreadPool& pool) : pool_(pool) {}
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  int threads() const { return pool_.threads(); }

  // Calls `work(task, thread)` for each task in [0, tasks), with thread < threads(). `work` must not throw, nor
  // use this Team.
  void parallel_for(int64_t tasks, FunctionRef<void(int64_t task, int thread)> work);

 private:
  ThreadPool& pool_;
  bool holds_workers_ = false;
};

}  // namespace nnshim
