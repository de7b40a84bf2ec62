// What a long-lived service needs: many clients at once, no leaks, and a way through a failed allocation.

#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <future>

#include "client.h"

using namespace client;

namespace {

struct Usage {
#ifdef __ANDROID__
  size_t heap_bytes = mallinfo().uordblks;
#else
  size_t heap_bytes = mallinfo2().uordblks;
#endif
  ptrdiff_t mappings = count_lines("/proc/self/maps");
  ptrdiff_t descriptors = count_entries("/proc/self/fd");
  ptrdiff_t threads = count_entries("/proc/self/task");

  static ptrdiff_t count_entries(const char* path) {
    return std::distance(std::filesystem::directory_iterator(path), {});
  }
  static ptrdiff_t count_lines(const char* path) {
    std::ifstream file(path);
    return std::count(std::istreambuf_iterator(file), {}, '\n');
  }
};

// The first rounds may fill pools and caches. A leak of one allocation or mapping in each is well past the margins,
// which allow for the allocator's caches and for a thread that is joined but not yet gone.
void check_flat(int rounds, const auto& round) {
  for (int i = 0; i < 100; ++i) round(i);
  const Usage before;
  for (int i = 0; i < rounds; ++i) round(i);
  const Usage after;
  CHECK(after.heap_bytes <= before.heap_bytes + 16'000);
  CHECK(after.mappings <= before.mappings + 50);
  CHECK(after.descriptors == before.descriptors);
  CHECK(after.threads <= before.threads + 1);
}

void on_fifteen_threads(const auto& work) {
  std::vector<std::future<void>> threads(15);
  for (int i = 0; i < std::ssize(threads); ++i) threads[i] = std::async(std::launch::async, work, i);
  for (auto& thread : threads) thread.get();
}

}  // namespace

TEST_CASE("fifteen threads get the results of serial runs") {
  const Option threads("NNSHIM_THREADS", "3");
  const Model model = network();
  const Compilation shared = compile(model);
  std::vector<Floats> expected(15);
  for (int seed = 0; seed < 15; ++seed) expected[seed] = run(shared, {pattern(kNetworkElements, seed)});

  on_fifteen_threads([&](int seed) {
    const Compilation own = compile(model);
    for (const Compilation* compilation : {&shared, &own, &shared}) {
      CHECK(run(*compilation, {pattern(kNetworkElements, seed)}) == expected[seed]);
    }
  });
}

TEST_CASE("fifteen threads bring more shapes than there are cached plans") {
  const Compilation compilation = compile(adder(floats({0})));
  on_fifteen_threads([&](int thread) {
    for (uint32_t size = 1 + thread; size < 60; size += 3) {
      const Floats ones(size, 1);
      Floats result(size);
      Execution execution(compilation);
      for (const int32_t index : {0, 1}) OK(execution.input(index, ones, floats({size})));
      OK(execution.output(0, result));
      OK(execution.compute());
      CHECK(result == Floats(size, 2));
    }
  });
}

// These look at the process, so they mean nothing under an emulator or a sanitizer.
TEST_SUITE("native") {
  TEST_CASE("100,000 executions leave memory, descriptors and threads flat") {
    const Compilation compilation = compile(adder());
    const SharedFile file(8);
    check_flat(100'000, [&](int round) {
      Sum sum(compilation);
      if (round % 100 != 0) {
        OK(sum.compute());
        return;
      }
      const Memory memory = file.memory();
      const Event fence(ANeuralNetworksEvent_createFromSyncFenceFd, file);
      OK(ANeuralNetworksEvent_wait(Event(ANeuralNetworksExecution_startCompute, sum)));
    });
  }

  TEST_CASE("1,000 compilations leave memory, descriptors and threads flat") {
    const Option threads("NNSHIM_THREADS", "2");
    const Floats input = pattern(kNetworkElements, 0);
    check_flat(1'000, [&](int /*round*/) { run(compile(network()), {input}); });
  }

  TEST_CASE("a failed allocation is reported, and the library goes on") {
    const Log log;
    const Compilation huge = compile(adder(floats({1 << 29})));
    const MemoryDesc desc(ANeuralNetworksMemoryDesc_create);
    OK(ANeuralNetworksMemoryDesc_addInputRole(desc, huge, 0, 1));
    OK(ANeuralNetworksMemoryDesc_finish(desc));

    rlimit usual{};
    getrlimit(RLIMIT_AS, &usual);
    const rlimit tight{rlim_t{1} << 31, usual.rlim_max};
    setrlimit(RLIMIT_AS, &tight);
    ANeuralNetworksMemory* memory = nullptr;
    const int result = ANeuralNetworksMemory_createFromDesc(desc, &memory);
    setrlimit(RLIMIT_AS, &usual);
    GIVES(OUT_OF_MEMORY, result);
    OK(Sum(compile(adder())).compute());
  }
}
