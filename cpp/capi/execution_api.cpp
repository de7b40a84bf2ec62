// The entry points that prepare an execution, compute it in any of four ways, and ask how it went.

#include <algorithm>

#include "capi/event.h"
#include "capi/execution.h"
#include "capi/guard.h"

using namespace nnshim;
using namespace nnshim::capi;

// The compilation already keeps all that a burst could, so only its rules are left.
struct ANeuralNetworksBurst {
  uint64_t compilation;
  std::atomic<bool> busy = false;
};

namespace {

constexpr std::chrono::nanoseconds kMaximumLoopTimeout = std::chrono::seconds(15);

Execution& unwrap(const ANeuralNetworksExecution* handle) { return *need(handle, "execution").shared; }

Execution::Settings& single_device_settings(const ANeuralNetworksExecution* handle) {
  unwrap(handle).compilation().require_single_device();
  return unwrap(handle).settings();
}

int size_result(const Execution::Binding& output) {
  return output.fits ? ANEURALNETWORKS_NO_ERROR : ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE;
}

}  // namespace

int ANeuralNetworksExecution_create(ANeuralNetworksCompilation* compilation, ANeuralNetworksExecution** execution) {
  return create(execution, [&] {
    return ANeuralNetworksExecution{std::make_shared<Execution>(need(compilation, "compilation").shared)};
  });
}

void ANeuralNetworksExecution_free(ANeuralNetworksExecution* execution) { delete execution; }

int ANeuralNetworksExecution_enableInputAndOutputPadding(ANeuralNetworksExecution* execution, bool enable) {
  return guard([&] { unwrap(execution).allow_padding(enable); });
}

int ANeuralNetworksExecution_setReusable(ANeuralNetworksExecution* execution, bool reusable) {
  return guard([&] { unwrap(execution).settings().reusable = reusable; });
}

int ANeuralNetworksExecution_setMeasureTiming(ANeuralNetworksExecution* execution, bool measure) {
  return guard([&] { single_device_settings(execution).timed = measure; });
}

int ANeuralNetworksExecution_setTimeout(ANeuralNetworksExecution* execution, uint64_t duration) {
  return guard([&] { single_device_settings(execution).timeout = duration; });
}

int ANeuralNetworksExecution_setLoopTimeout(ANeuralNetworksExecution* execution, uint64_t duration) {
  return guard([&] {
    unwrap(execution).settings().loop_timeout =
        std::chrono::nanoseconds(std::min(duration, ANeuralNetworks_getMaximumLoopTimeout()));
  });
}

uint64_t ANeuralNetworks_getDefaultLoopTimeout() { return RunOptions().loop_timeout.count(); }

uint64_t ANeuralNetworks_getMaximumLoopTimeout() { return kMaximumLoopTimeout.count(); }

int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution* execution, int32_t index,
                                      const ANeuralNetworksOperandType* type, const void* buffer, size_t length) {
  return guard([&] {
    need_array(buffer, length, "buffer");
    // Inputs and outputs are bound alike; an input is only ever read.
    unwrap(execution).bind(Side::kInput, index, type, {static_cast<std::byte*>(const_cast<void*>(buffer)), length});
  });
}

int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                       const ANeuralNetworksOperandType* type, void* buffer, size_t length) {
  return guard([&] {
    need_array(buffer, length, "buffer");
    unwrap(execution).bind(Side::kOutput, index, type, {static_cast<std::byte*>(buffer), length});
  });
}

int ANeuralNetworksExecution_setInputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                const ANeuralNetworksOperandType* type,
                                                const ANeuralNetworksMemory* memory, size_t offset, size_t length) {
  return guard(
      [&] { unwrap(execution).bind(Side::kInput, index, type, need(memory, "memory").shared, offset, length); });
}

int ANeuralNetworksExecution_setOutputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                 const ANeuralNetworksOperandType* type,
                                                 const ANeuralNetworksMemory* memory, size_t offset, size_t length) {
  return guard(
      [&] { unwrap(execution).bind(Side::kOutput, index, type, need(memory, "memory").shared, offset, length); });
}

int ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution) {
  return guard([&, function = __func__] {
    unwrap(execution).claim(ExecutionMode::kSync);
    return unwrap(execution).run(function);
  });
}

int ANeuralNetworksBurst_create(ANeuralNetworksCompilation* compilation, ANeuralNetworksBurst** burst) {
  return create(burst, [&] {
    need(compilation, "compilation").shared->require_ready();
    return ANeuralNetworksBurst{compilation->shared->id()};
  });
}

void ANeuralNetworksBurst_free(ANeuralNetworksBurst* burst) { delete burst; }

int ANeuralNetworksExecution_burstCompute(ANeuralNetworksExecution* execution, ANeuralNetworksBurst* burst) {
  return guard([&, function = __func__] {
    Execution& target = unwrap(execution);
    require(need(burst, "burst").compilation == target.compilation().id(), "the burst is another compilation's");
    require_state(!burst->busy.exchange(true), "the burst is serving another execution");
    const auto release = [](ANeuralNetworksBurst* held) { held->busy = false; };
    const std::unique_ptr<ANeuralNetworksBurst, decltype(release)> hold(burst);
    target.claim(ExecutionMode::kBurst);
    return target.run(function);
  });
}

int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution* execution, ANeuralNetworksEvent** event) {
  return create(event, [&, function = __func__] {
    unwrap(execution).claim(ExecutionMode::kAsync);
    return ANeuralNetworksEvent(
        std::async(std::launch::async, [target = execution->shared, function] { return target->run(function); }));
  });
}

// Only the kernel makes real fences. Without one to hand back, Android's shim reports the work as done when this
// returns, so it has to be, and a failure has to be this call's result.
int ANeuralNetworksExecution_startComputeWithDependencies(ANeuralNetworksExecution* execution,
                                                          const ANeuralNetworksEvent* const* dependencies,
                                                          uint32_t dependency_count, uint64_t duration,
                                                          ANeuralNetworksEvent** event) {
  return guard([&, function = __func__] {
    need(event, "event") = nullptr;
    Execution& target = unwrap(execution);
    need_array(dependencies, dependency_count, "dependencies");
    const std::span awaited(dependencies, dependency_count);
    for (const ANeuralNetworksEvent* dependency : awaited) need(dependency, "a dependency");
    if (duration != 0) target.compilation().require_single_device();

    const Execution::Fence fence{awaited, duration};
    target.claim(ExecutionMode::kFenced);
    const int result = target.run(function, &fence);
    if (result == ANEURALNETWORKS_NO_ERROR) *event = new ANeuralNetworksEvent();
    return result;
  });
}

int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution* execution, int32_t index, uint32_t* rank) {
  return guard([&] {
    need(rank, "rank");
    const Execution::Binding& output = unwrap(execution).output(index);
    *rank = output.shape.rank();
    return size_result(output);
  });
}

int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution* execution, int32_t index,
                                                        uint32_t* dimensions) {
  return guard([&] {
    need(dimensions, "dimensions");
    const Execution::Binding& output = unwrap(execution).output(index);
    require(output.shape.rank() > 0, "output ", index, " is a scalar");
    std::copy(output.shape.begin(), output.shape.end(), dimensions);
    return size_result(output);
  });
}

int ANeuralNetworksExecution_getDuration(const ANeuralNetworksExecution* execution, int32_t code, uint64_t* duration) {
  return guard([&] {
    need(duration, "duration") = UINT64_MAX;
    const Execution& target = unwrap(execution);
    require(code >= ANEURALNETWORKS_DURATION_ON_HARDWARE && code <= ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER,
            "there is no duration ", code);
    *duration = target.duration(/*with_wait=*/code == ANEURALNETWORKS_DURATION_IN_DRIVER);
  });
}
