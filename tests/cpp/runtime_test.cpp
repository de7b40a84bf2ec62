#include <doctest/doctest.h>

#include <array>
#include <cstring>
#include <thread>

#include "runtime/survey.h"
#include "runtime_support.h"

namespace nnshim::testing {
namespace {

using Code = ModelBuilder::Code;
using Op = ModelBuilder::Op;

void run_into(const Program& program, const void* input, void* output) {
  const Argument argument{{2}, input};
  program.run({&argument, 1}, [&](size_t /*index*/, const TensorType& /*type*/) { return output; }, {});
}

TEST_CASE("a repeated shape converts and packs nothing, and a new one packs nothing") {
  SpyBackend spy;
  const auto program = compile(add_one(), {{&spy}});
  CHECK(spy.partitions.empty());
  for (int round = 0; round < 3; ++round) {
    CHECK(run(*program, {1}) == Floats{2});
    CHECK(run(*program, {1, 2, 3}) == Floats{2, 3, 4});
  }
  CHECK(spy.partitions.size() == 2);
  CHECK(spy.packings == 1);
}

TEST_CASE("an expected shape is prepared at compilation") {
  SpyBackend spy;
  const auto program = compile(add_one(), {.backends = {&spy}, .expected_shapes = {Shape{2}}});
  CHECK(spy.partitions.size() == 1);
  CHECK(run(*program, {1, 2}) == Floats{2, 3});
  CHECK(spy.partitions.size() == 1);
  CHECK(run(*program, {5}) == Floats{6});
}

TEST_CASE("the cache drops the plan that was used least recently") {
  SpyBackend spy;
  const auto program = compile(add_one(), {{&spy}});
  for (size_t length = 1; length <= kMaxCachedPlans; ++length) run(*program, Floats(length));
  run(*program, Floats(1));
  run(*program, Floats(kMaxCachedPlans + 1));
  spy.partitions.clear();
  run(*program, Floats(1));
  run(*program, Floats(3));
  CHECK(spy.partitions.empty());
  run(*program, Floats(2));
  CHECK(spy.partitions.size() == 1);
}

TEST_CASE("a folded constant is folded and packed once for all stages and shapes") {
  ModelBuilder builder;
  const uint32_t weights = builder.apply(Op::kNeg, {builder.constant({5})});
  const uint32_t zero = builder.constant(Bytes::copy_of(std::vector<int32_t>{0}), {}, Code::kInt32);
  const uint32_t x = builder.input({nnapi::kUnknownDim});
  // A shape that is computed from the input ends the first stage.
  const uint32_t shape = builder.apply(
      Op::kCast,
      {builder.apply(Op::kReduceMax,
                     {x, builder.constant(Bytes::copy_of(std::vector<int32_t>{0}), {1}, Code::kTensorInt32),
                      builder.constant(Bytes::copy_of("\1", 1), {}, Code::kBool)})},
      {Code::kTensorInt32});
  const uint32_t sum = builder.apply(Op::kAdd, {builder.apply(Op::kReshape, {x, shape}), weights, zero});

  SpyBackend spy;
  const auto program = compile(builder.finish({sum}), {{&spy}});
  CHECK(run(*program, {1, 2}) == Floats{-4, -3});
  CHECK(run(*program, {3, 1, 2}) == Floats{-2, -4, -3});
  CHECK(spy.partitions.size() == 1 + 2 * 2);
  CHECK(spy.packings == 1);
}

TEST_CASE("consecutive layers of one backend are lowered together") {
  ModelBuilder builder;
  const uint32_t x = builder.input({2});
  const uint32_t early = builder.add(builder.add(x, x), x);
  const uint32_t floored = builder.apply(Op::kFloor, {early});
  const auto model = builder.finish({builder.add(builder.add(builder.add(floored, early), x), x)});

  SpyBackend spy;
  spy.declined = "Floor";
  CHECK(run(*compile(model, {{&spy, &reference_backend()}}), {0.5, -0.5}) == Floats{3.5, -4.5});
  CHECK(spy.partitions == std::vector<size_t>{2, 3});
  CHECK_THROWS_WITH_AS(compile(model, {{&spy}}), "no backend runs Floor of operation 2; spy: told to", Error);

  const Support support = survey(*model, {{&spy, &reference_backend()}}).operations[2];
  CHECK(support.backend == &reference_backend());
  CHECK(support.refusals.at(0).reason == "told to");
  CHECK(survey(*model, {{&spy}}).operations[2].backend == nullptr);
}

TEST_CASE("kernels work in the caller's memory, unless it is misaligned, dropped or would be overread") {
  for (const int64_t length : {int64_t{2}, nnapi::kUnknownDim}) {
    SpyBackend spy;
    const void* read = nullptr;
    const void* written = nullptr;
    spy.before_kernel = [&](const KernelContext& context) {
      read = context.input(0);
      written = context.output();
    };
    const auto program = compile(add_one(length), {{&spy}});
    const Floats input = {1, 2};
    Floats output(2);
    run_into(*program, input.data(), output.data());
    CHECK((read == input.data() && written == output.data()));

    run_into(*program, input.data(), nullptr);
    CHECK(written != nullptr);

    alignas(float) std::array<char, 20> odd{};
    std::memcpy(&odd[1], input.data(), 8);
    run_into(*program, &odd[1], &odd[11]);
    CHECK((reinterpret_cast<uintptr_t>(read) | reinterpret_cast<uintptr_t>(written)) % sizeof(float) == 0);
    CHECK(std::memcmp(&odd[11], output.data(), 8) == 0);
    CHECK((odd[10] == 0 && odd[19] == 0));

    spy.overreads = true;
    output = {0, 0};
    run_into(*compile(add_one(length), {{&spy}}), input.data(), output.data());
    CHECK((read != input.data() && written == output.data()));
    CHECK(output == Floats{2, 3});
  }
}

TEST_CASE("an output that a later step overreads stays in the arena") {
  ModelBuilder builder;
  const uint32_t negated = builder.apply(Op::kNeg, {builder.input({2})});
  SpyBackend spy;
  spy.overreads = true;
  const void* read = nullptr;
  spy.before_kernel = [&](const KernelContext& context) { read = context.input(0); };
  const Floats output = run(*compile(builder.finish({negated, builder.apply(Op::kAbs, {negated})}), {{&spy}}), {1, 2});
  CHECK(output == Floats{-1, -2});
  CHECK(read != output.data());
}

TEST_CASE("a program needs neither the model nor the memory of its constants") {
  for (const int64_t length : {int64_t{2}, nnapi::kUnknownDim}) {
    auto weights = std::make_shared<Floats>(Floats{10, 20});
    ModelBuilder builder;
    const uint32_t sum = builder.add(builder.input({length}), builder.constant({weights->data(), 8, weights}, {2}));
    const auto program = compile(builder.finish({sum}), {{&find_backend("cpu"), &reference_backend()}});
    CHECK(weights.use_count() == 1);
    (*weights)[0] = -1;
    CHECK(run(*program, {1, 2}) == Floats{11, 22});
  }
}

TEST_CASE("15 threads share programs while their plans come and go") {
  const CompileOptions options{{&find_backend("cpu"), &reference_backend()}, 2};
  const auto flexible = compile(add_one(), options);
  const auto loop = compile(doubling_loop(), options);
  std::atomic<int> failures = 0;
  std::vector<std::thread> threads(15);
  for (size_t thread = 0; thread < threads.size(); ++thread) {
    threads[thread] = std::thread([&, thread] {
      const auto value = static_cast<float>(thread);
      for (size_t round = 0; round < 50; ++round) {
        const size_t length = (thread + round) % (2 * kMaxCachedPlans) * 1000 + 1;
        if (run(*flexible, Floats(length, value)) != Floats(length, value + 1)) ++failures;
        if (run(*loop, {value + 25}) != Floats{4 * value + 100}) ++failures;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(failures == 0);
}

}  // namespace
}  // namespace nnshim::testing
