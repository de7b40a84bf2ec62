#include "base/thread_pool.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/limits.h"

namespace nnshim {
namespace {

bool runs_each_task_once(Team& team, int64_t tasks) {
  std::vector<int> calls(tasks);
  std::vector<int64_t> calls_by_thread(team.threads());  // unguarded: no two threads may share a number
  team.parallel_for(tasks, [&](int64_t task, int thread) {
    ++calls.at(task);
    ++calls_by_thread.at(thread);
  });
  int64_t total = 0;
  for (const int64_t count : calls_by_thread) total += count;
  return total == tasks && std::count(calls.begin(), calls.end(), 1) == tasks;
}

// Returns only once that many threads are inside the loop together.
void meet(Team& team) {
  std::atomic<int> arrived = 0;
  team.parallel_for(team.threads(), [&](int64_t /*task*/, int /*thread*/) {
    for (++arrived; arrived < team.threads();) std::this_thread::yield();
  });
}

TEST_CASE("a loop runs each task once") {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int run = 0; run < 20; ++run) {
      Team team(pool);
      for (const int64_t tasks : {0, 1, 2, 3, 7, 1000}) REQUIRE(runs_each_task_once(team, tasks));
    }
  }
}

TEST_CASE("every worker wakes for each run") {
  ThreadPool pool(3);
  for (int run = 0; run < 50; ++run) {
    Team team(pool);
    meet(team);
    CHECK(runs_each_task_once(team, 10));
  }
}

TEST_CASE("a run that finds the workers taken goes on alone") {
  ThreadPool pool(2);
  Team holder(pool);
  meet(holder);
  Team latecomer(pool);
  std::vector<std::thread::id> threads(100);
  latecomer.parallel_for(100, [&](int64_t task, int /*thread*/) { threads[task] = std::this_thread::get_id(); });
  CHECK(std::count(threads.begin(), threads.end(), std::this_thread::get_id()) == 100);
}

TEST_CASE("many threads contend for one pool") {
  ThreadPool pool(3);
  std::atomic<int> failures = 0;
  std::vector<std::thread> callers(6);
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      for (int run = 0; run < 300; ++run) {
        Team team(pool);
        if (!runs_each_task_once(team, 17) || !runs_each_task_once(team, 2)) ++failures;
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  CHECK(failures == 0);
}

TEST_CASE("a pool refuses a senseless thread count") {
  CHECK_THROWS_AS(ThreadPool{0}, Error);
  CHECK_THROWS_AS(ThreadPool{kMaxThreads + 1}, Error);
}

}  // namespace
}  // namespace nnshim
