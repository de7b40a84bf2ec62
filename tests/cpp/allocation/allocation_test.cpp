// A program of its own, as it replaces operator new to count allocations and to make them fail.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <new>

#include "runtime_support.h"

namespace {

thread_local int64_t allocations = 0;
thread_local int64_t failing_allocation = -1;

}  // namespace

void* operator new(size_t size, std::align_val_t alignment) {
  void* memory = nullptr;
  if (allocations++ == failing_allocation || posix_memalign(&memory, static_cast<size_t>(alignment), size) != 0) {
    throw std::bad_alloc();
  }
  return memory;
}
void* operator new(size_t size) { return operator new (size, std::align_val_t{alignof(std::max_align_t)}); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { operator delete(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { operator delete(memory); }
void operator delete(void* memory, size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}

namespace nnshim::testing {
namespace {

struct Case {
  std::shared_ptr<const nnapi::Model> model;
  float expected;  // for an input of 3
};

std::vector<Case> cases() { return {{add_one(1), 4}, {add_one(), 4}, {doubling_loop(), 192}}; }

CompileOptions options() { return {{&find_backend("cpu"), &reference_backend()}, 2}; }

// Calls `work` with its first allocation failing, then its second, and so on until it needs no more.
void fail_each_allocation(FunctionRef<void()> work, FunctionRef<void()> check) {
  for (int64_t survivors = 0;; ++survivors) {
    failing_allocation = allocations + survivors;
    try {
      work();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): what counts is that it can go on
    }
    const bool failed = allocations > std::exchange(failing_allocation, -1);
    check();
    if (!failed) return;
  }
}

TEST_CASE("the runtime allocates nothing in a repeated run") {
  // The reference kernels do allocate.
  SpyBackend spy;
  int64_t outside_kernels = 0;
  spy.before_kernel = [&](const KernelContext& /*context*/) { outside_kernels = allocations; };
  spy.after_kernel = [&](const KernelContext& /*context*/) { allocations = outside_kernels; };
  for (const Case& test : cases()) {
    const auto program = compile(test.model, {{&spy}});
    const float input = 3;
    float output = 0;
    const Argument argument{{1}, &input};
    const auto place = [&](size_t /*index*/, const TensorType& /*type*/) -> void* { return &output; };
    program->run({&argument, 1}, place, {});
    const int64_t before = allocations;
    for (int round = 0; round < 3; ++round) program->run({&argument, 1}, place, {});
    const int64_t made = allocations - before;
    CHECK(made == 0);
    CHECK(output == test.expected);
  }
}

TEST_CASE("a compilation survives the failure of any allocation") {
  for (const Case& test : cases()) {
    fail_each_allocation([&] { compile(test.model, options()); },
                         [&] { REQUIRE(run(*compile(test.model, options()), {3}) == Floats{test.expected}); });
  }
}

TEST_CASE("a program still runs after any allocation of its first run has failed") {
  for (const Case& test : cases()) {
    auto program = compile(test.model, options());
    fail_each_allocation([&] { run(*program, {3}); },
                         [&] {
                           REQUIRE(run(*program, {3}) == Floats{test.expected});
                           program = compile(test.model, options());
                         });
  }
}

}  // namespace
}  // namespace nnshim::testing
