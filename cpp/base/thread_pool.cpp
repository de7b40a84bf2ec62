#include "base/thread_pool.h"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/fork.h"
#include "base/limits.h"

namespace nnshim {
namespace {

using Work = FunctionRef<void(int64_t task, int thread)>;

constexpr size_t kCacheLine = 64;

// Waits in ever more polite ways: some tens of microseconds of spinning, then a few milliseconds of yielding.
class Backoff {
 public:
  void wait() {
    if (++rounds_ > kSpins) {
      std::this_thread::yield();
      return;
    }
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
  bool exhausted() const { return rounds_ > kSpins + kYields; }

 private:
  static constexpr int64_t kSpins = 2000;
  static constexpr int64_t kYields = 5000;

  int64_t rounds_ = 0;
};

}  // namespace

// A thread reads a loop's description only after claiming one of its tasks, and the loop lasts until every claimed task
// is done. So the caller never waits for a worker that is asleep or late.
class ThreadPool::Workers {
 public:
  explicit Workers(int count) {
    threads_.reserve(count);
    try {
      for (int thread = 1; thread <= count; ++thread) threads_.emplace_back([this, thread] { serve(thread); });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads give the same results
    }
  }

  ~Workers() {
    stopping_ = true;
    wake();
    for (std::thread& thread : threads_) thread.join();
  }

  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  bool inherited() const { return generation_ != process_generation(); }
  void set_held(bool held) { held_.store(held, std::memory_order_relaxed); }

  // The caller works from the front and the workers from the back. With two threads, each then tends to get the same
  // half of one layer after another, which is in its own cache.
  void run(int64_t tasks, Work work) {
    work_ = &work;
    back_.store(tasks, std::memory_order_relaxed);
    done_.store(0, std::memory_order_relaxed);
    unclaimed_ = tasks - 1;
    if (asleep_ && asleep_.exchange(false)) wake();

    int64_t front = 0;
    do {
      work(front++, 0);
    } while (claim());
    for (Backoff backoff; front + done_.load(std::memory_order_acquire) < tasks;) backoff.wait();
  }

 private:
  bool claim() {
    return unclaimed_.load(std::memory_order_relaxed) > 0 && unclaimed_.fetch_sub(1, std::memory_order_acquire) > 0;
  }

  void serve(int thread) {
    for (Backoff backoff; !stopping_;) {
      int64_t done = 0;
      for (; claim(); ++done) (*work_)(back_.fetch_sub(1, std::memory_order_relaxed) - 1, thread);
      if (done > 0) {
        done_.fetch_add(done, std::memory_order_release);
        backoff = {};
      } else if (held_.load(std::memory_order_relaxed) && !backoff.exhausted()) {
        backoff.wait();
      } else {
        sleep();
        backoff = {};
      }
    }
  }

  void sleep() {
    std::unique_lock lock(mutex_);
    // Either this thread sees the tasks, or run() sees this flag.
    asleep_ = true;
    if (unclaimed_ <= 0 && !stopping_) alarm_.wait(lock);
  }

  void wake() {
    { const std::lock_guard until_sleepers_wait(mutex_); }
    alarm_.notify_all();
  }

  // One cache line carries a whole loop to a worker.
  alignas(kCacheLine) std::atomic<int64_t> unclaimed_ = 0;
  std::atomic<int64_t> back_ = 0;
  std::atomic<int64_t> done_ = 0;
  const Work* work_ = nullptr;

  alignas(kCacheLine) std::atomic<bool> held_ = false;
  std::atomic<bool> asleep_ = false;
  std::atomic<bool> stopping_ = false;
  uint32_t generation_ = process_generation();
  std::mutex mutex_;
  std::condition_variable alarm_;
  std::vector<std::thread> threads_;
};

ThreadPool::ThreadPool(int threads) : threads_(threads) {
  require(threads >= 1 && threads <= kMaxThreads, "threads is ", threads, ", expected 1 to ", kMaxThreads);
}

ThreadPool::~ThreadPool() { abandon_inherited_workers(); }

// Threads that stayed behind in the parent cannot be joined, and their lock may be held.
void ThreadPool::abandon_inherited_workers() {
  if (workers_ && workers_->inherited()) {
    [[maybe_unused]] const Workers* leaked = workers_.release();
  }
}

bool ThreadPool::try_take() {
  const uint32_t generation = process_generation();
  if (holder_.load(std::memory_order_relaxed) == generation) return false;
  if (holder_.exchange(generation, std::memory_order_acquire) == generation) return false;
  abandon_inherited_workers();
  try {
    if (!workers_) workers_ = std::make_unique<Workers>(threads_ - 1);
  } catch (...) {
    holder_ = 0;
    throw;
  }
  workers_->set_held(true);
  return true;
}

void ThreadPool::release() {
  workers_->set_held(false);
  holder_.store(0, std::memory_order_release);
}

Team::~Team() {
  if (holds_workers_) pool_.release();
}

void Team::parallel_for(int64_t tasks, Work work) {
  if (tasks > 1 && threads() > 1) {
    holds_workers_ = holds_workers_ || pool_.try_take();
    if (holds_workers_) {
      pool_.workers_->run(tasks, work);
      return;
    }
  }
  for (int64_t task = 0; task < tasks; ++task) work(task, 0);
}

}  // namespace nnshim
