// Binding, the four ways to compute, and what can be asked afterwards.

#include <array>
#include <cmath>
#include <future>

#include "client.h"

using namespace client;
using doctest::Contains;

namespace {

enum class Way : uint8_t { kSync, kAsync, kBurst, kFenced };
constexpr std::array kWays{Way::kSync, Way::kAsync, Way::kBurst, Way::kFenced};

int compute(Way way, const Compilation& compilation, ANeuralNetworksExecution* execution) {
  if (way == Way::kSync) return ANeuralNetworksExecution_compute(execution);
  if (way == Way::kBurst)
    return ANeuralNetworksExecution_burstCompute(execution, Burst(ANeuralNetworksBurst_create, compilation));
  ANeuralNetworksEvent* event = nullptr;
  int result = way == Way::kAsync
                   ? ANeuralNetworksExecution_startCompute(execution, &event)
                   : ANeuralNetworksExecution_startComputeWithDependencies(execution, nullptr, 0, 0, &event);
  CHECK((event != nullptr) == (result == ANEURALNETWORKS_NO_ERROR));
  if (event != nullptr) result = ANeuralNetworksEvent_wait(event);
  ANeuralNetworksEvent_free(event);
  return result;
}

// Counts to infinity.
struct EndlessLoop : Execution {
  explicit EndlessLoop(const Compilation& compilation) : Execution(compilation) {
    OK(input(0, start));
    OK(input(1, limit));
    OK(output(0, result));
  }

  Floats start{0};
  Floats limit{INFINITY};
  Floats result{0};
};

}  // namespace

TEST_CASE("a buffer must fit its operand") {
  const Log log;
  Execution execution(compile(adder(floats({4}))));
  Floats values(4);
  Floats longer(5);
  GIVES(UNEXPECTED_NULL, ANeuralNetworksExecution_setInput(nullptr, 0, nullptr, values.data(), 16));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksExecution_setInput(execution, 0, nullptr, nullptr, 16));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksExecution_setOutputFromMemory(execution, 0, nullptr, nullptr, 0, 16));
  GIVES(BAD_DATA, ANeuralNetworksExecution_setInput(execution, 0, nullptr, values.data(), 4));
  CHECK(log.text() == Contains("ANeuralNetworksExecution_setInput: input 0: TENSOR_FLOAT32[4] takes 16 bytes, not 4"));
  GIVES(BAD_DATA, ANeuralNetworksExecution_setInput(execution, 0, nullptr, values.data(), 0));
  GIVES(BAD_DATA, execution.input(0, longer));
  GIVES(BAD_DATA, execution.output(0, longer));
  GIVES(BAD_DATA, execution.input(-1, values));
  GIVES(BAD_DATA, execution.output(1, values));
  GIVES(BAD_DATA, execution.input(0, longer, floats({5})));
  GIVES(BAD_DATA, execution.input(0, values, floats({2, 2})));
  GIVES(BAD_DATA, execution.output(0, values, floats({0})));
  GIVES(BAD_DATA, execution.input(0, values, Type{ANEURALNETWORKS_TENSOR_INT32, {4}}));

  OK(execution.input(0, values, floats({4})));
  GIVES(BAD_STATE, execution.input(0, values));
  GIVES(BAD_STATE, ANeuralNetworksExecution_enableInputAndOutputPadding(execution, true));
  GIVES(BAD_DATA, execution.compute());
  CHECK(log.text() == Contains("input 1 is not set"));
}

TEST_CASE("an input of unknown dimensions needs a type that gives them") {
  const Log log;
  Execution execution(compile(adder(floats({0, 0}))));
  const Floats values(6);
  GIVES(BAD_DATA, execution.input(0, values));
  GIVES(BAD_DATA, execution.input(0, values, floats({2, 0})));
  GIVES(BAD_DATA, execution.input(0, values, floats({786433, 16777216})));
  GIVES(NO_ERROR, execution.input(0, values, floats({2, 3})));
}

TEST_CASE("an execution computes once, unless it is reusable") {
  const Log log;
  const Compilation compilation = compile(adder());
  for (const Way way : kWays) {
    Sum once(compilation);
    OK(compute(way, compilation, once));
    CHECK(once.result == kSum);
    for (const Way again : kWays) GIVES(BAD_STATE, compute(again, compilation, once));
    GIVES(BAD_STATE, once.input(0, once.a));
    GIVES(BAD_STATE, ANeuralNetworksExecution_setReusable(once, true));
    GIVES(BAD_STATE, ANeuralNetworksExecution_setTimeout(once, 1));
    GIVES(BAD_STATE, ANeuralNetworksExecution_setLoopTimeout(once, 1));
    GIVES(BAD_STATE, ANeuralNetworksExecution_setMeasureTiming(once, true));
  }

  Sum reused(compilation);
  OK(ANeuralNetworksExecution_setReusable(reused, true));
  for (const Way way : kWays) {
    reused.a[0] += 1;
    OK(compute(way, compilation, reused));
    CHECK(reused.result == Floats{reused.a[0] + 10, 22});
  }
}

TEST_CASE("of two threads that compute one execution, exactly one does") {
  const Log log;
  const Compilation compilation = compile(adder());
  for (const Way first : kWays) {
    for (const Way second : kWays) {
      Sum sum(compilation);
      auto other = std::async(std::launch::async, [&] { return compute(first, compilation, sum); });
      const int ours = compute(second, compilation, sum);
      CHECK(ours + other.get() == ANEURALNETWORKS_BAD_STATE);
      CHECK(sum.result == kSum);
    }
  }
}

TEST_CASE("a burst serves its own compilation alone") {
  const Log log;
  const Model model = adder();
  GIVES(BAD_DATA,
        ANeuralNetworksExecution_burstCompute(Sum(compile(model)), Burst(ANeuralNetworksBurst_create, compile(model))));
}

TEST_CASE("an execution may be freed while it computes") {
  Sum sum(compile(adder()));
  const Event event(ANeuralNetworksExecution_startCompute, sum);
  sum.free();
  OK(ANeuralNetworksEvent_wait(event));
  CHECK(sum.result == kSum);
}

TEST_CASE("shapes are known after a computation, and only then") {
  const Log log;
  const Compilation compilation = compile(adder(floats({0})));
  const Floats values{1, 2};
  Floats result(3, -1);
  Execution execution(compilation);
  OK(execution.input(0, values, floats({2})));
  OK(execution.input(1, values, floats({2})));
  uint32_t rank = 0;
  uint32_t dim = 0;
  GIVES(BAD_STATE, ANeuralNetworksExecution_getOutputOperandRank(execution, 0, &rank));

  SUBCASE("a buffer may be longer than an output of unknown size") {
    OK(execution.output(0, result));
    GIVES(BAD_DATA, compute(Way::kFenced, compilation, execution));
    OK(execution.compute());
    OK(ANeuralNetworksExecution_getOutputOperandRank(execution, 0, &rank));
    OK(ANeuralNetworksExecution_getOutputOperandDimensions(execution, 0, &dim));
    CHECK(rank == 1);
    CHECK(dim == 2);
    CHECK(result == Floats{2, 4, -1});
    GIVES(BAD_DATA, ANeuralNetworksExecution_getOutputOperandRank(execution, 1, &rank));
    GIVES(BAD_DATA, ANeuralNetworksExecution_getOutputOperandDimensions(execution, -1, &dim));
    GIVES(UNEXPECTED_NULL, ANeuralNetworksExecution_getOutputOperandDimensions(execution, 0, nullptr));
  }
  SUBCASE("an output that comes out in another shape than was set is a failure") {
    OK(execution.output(0, result, floats({3})));
    GIVES(OP_FAILED, execution.compute());
    GIVES(BAD_STATE, ANeuralNetworksExecution_getOutputOperandRank(execution, 0, &rank));
  }
}

TEST_CASE("timing and timeouts need a compilation for one device") {
  const Log log;
  Sum sum(compile_for_any_device(adder()));
  ANeuralNetworksEvent* event = nullptr;
  uint64_t duration = 0;
  GIVES(BAD_DATA, ANeuralNetworksExecution_setMeasureTiming(sum, false));
  GIVES(BAD_DATA, ANeuralNetworksExecution_setTimeout(sum, 1));
  GIVES(BAD_DATA, ANeuralNetworksExecution_startComputeWithDependencies(sum, nullptr, 0, 1, &event));
  OK(sum.compute());
  GIVES(BAD_STATE, ANeuralNetworksExecution_getDuration(sum, ANEURALNETWORKS_DURATION_IN_DRIVER, &duration));
  CHECK(duration == UINT64_MAX);
  GIVES(BAD_DATA, ANeuralNetworksExecution_getDuration(sum, ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER + 1, &duration));
}

TEST_CASE("a loop ends at either timeout") {
  const Log log;
  CHECK(ANeuralNetworks_getDefaultLoopTimeout() == 2'000'000'000);
  CHECK(ANeuralNetworks_getMaximumLoopTimeout() == 15'000'000'000);
  const Compilation compilation = compile(counter());
  CHECK(run(compilation, {{3}, {7}}) == Floats{7});
  for (const Way way : kWays) {
    const EndlessLoop loop(compilation);
    OK(ANeuralNetworksExecution_setLoopTimeout(loop, 1'000'000));
    GIVES(MISSED_DEADLINE_TRANSIENT, compute(way, compilation, loop));
  }

  EndlessLoop loop(compilation);
  OK(ANeuralNetworksExecution_setLoopTimeout(loop, UINT64_MAX));
  OK(ANeuralNetworksExecution_setTimeout(loop, 1'000'000));
  GIVES(MISSED_DEADLINE_TRANSIENT, loop.compute());
  CHECK(log.text() == Contains("the timeout of 1000000 ns has passed"));
}

TEST_CASE("a fenced execution waits for another, and fails if that does") {
  const Log log;
  Sum first(compile(adder()));
  Execution second(compile(adder()));
  Floats doubled(2);
  OK(second.input(0, first.result));
  OK(second.input(1, first.result));
  OK(second.output(0, doubled));
  const auto compute_after = [&](const ANeuralNetworksEvent* dependency) {
    ANeuralNetworksEvent* event = nullptr;
    const int result = ANeuralNetworksExecution_startComputeWithDependencies(second, &dependency, 1, 0, &event);
    ANeuralNetworksEvent_free(event);
    return result;
  };
  GIVES(UNEXPECTED_NULL, compute_after(nullptr));

  SUBCASE("success") {
    OK(compute_after(Event(ANeuralNetworksExecution_startCompute, first)));
    CHECK(doubled == Floats{22, 44});
  }
  SUBCASE("failure") {
    const Sum failing(compile_for_any_device(adder(floats({2}), 999)));
    GIVES(OP_FAILED, compute_after(Event(ANeuralNetworksExecution_startCompute, failing)));
  }
}

TEST_CASE("inputs A, B, A give the same first and third outputs") {
  for (const char* name : {"nnshim-cpu", "nnapi-reference"}) {
    const Compilation compilation = compile(network(), name);
    const Floats first = run(compilation, {pattern(kNetworkElements, 1)});
    CHECK(run(compilation, {pattern(kNetworkElements, 2)}) != first);
    CHECK(run(compilation, {pattern(kNetworkElements, 1)}) == first);
  }
}

TEST_CASE("an RNN's activation may be omitted") {
  Model model;
  const uint32_t input = model.operand(floats({1, 1}));
  const uint32_t one = model.constant({1, 1}, {1});
  const uint32_t bias = model.constant({1}, {-5});
  const uint32_t activation = model.operand({ANEURALNETWORKS_INT32});
  OK(sl.ANeuralNetworksModel_setOperandValue(model, static_cast<int32_t>(activation), nullptr, 0));
  const Indices outputs = {model.operand(floats({1, 1})), model.operand(floats({1, 1}))};
  OK(model.add(ANEURALNETWORKS_RNN, {input, one, one, bias, one, activation}, outputs));
  model.finish({input}, {outputs[1]});
  CHECK(run(compile(model), {{2}}) == Floats{2 + 1 - 5});
}
