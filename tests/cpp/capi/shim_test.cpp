// Plays Android's shim: through the table alone, in its order, with its habits.

#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <future>
#include <thread>

#include "client.h"

using namespace client;
using namespace nnshim::capi;

namespace {

constexpr size_t kWeights = 64;
constexpr size_t kBytes = kWeights * sizeof(float);

// Adds weights from a file that is gone by the time it runs. With a size of 0 it is converted only when it runs.
Compilation prepare(uint32_t size) {
  const SharedFile file(4099 + kBytes + 2);
  file.write(4099 + 2, pattern(kWeights, 1));
  const Memory pool = file.memory(4099, PROT_READ);
  Model model;
  OK(sl.ANeuralNetworksModel_relaxComputationFloat32toFloat16(model, false));
  const uint32_t input = model.operand(floats({size}));
  const uint32_t weights = model.operand(floats({kWeights}));
  OK(sl.ANeuralNetworksModel_setOperandValueFromMemory(model, weights, pool, 2, kBytes));
  const uint32_t none = model.integer(ANEURALNETWORKS_FUSED_NONE);
  const uint32_t twos = model.constant({kWeights}, Floats(kWeights, 2));
  const uint32_t sum = model.apply(ANEURALNETWORKS_ADD, {input, weights, none}, floats({size}));
  const uint32_t doubled = model.apply(ANEURALNETWORKS_MUL, {sum, twos, none}, floats({size}));
  model.finish({input}, {sum, doubled});
  CHECK(supported(model, 2) == std::vector{true, true});

  Compilation compilation = unfinished_compilation(model);
  const std::array<uint8_t, ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN> token{};
  const int garbage = file;
  OK(sl.ANeuralNetworksCompilation_setPreference(compilation, ANEURALNETWORKS_PREFER_SUSTAINED_SPEED));
  OK(sl.ANeuralNetworksCompilation_setPriority(compilation, ANEURALNETWORKS_PRIORITY_HIGH));
  OK(sl.ANeuralNetworksCompilation_setTimeout(compilation, INT64_MAX));
  OK(sl.SL_ANeuralNetworksCompilation_setCachingFromFds(compilation, &garbage, 1, nullptr, 0, token.data()));
  OK(sl.ANeuralNetworksCompilation_finish(compilation));
  return compilation;
}

// One pool with padded regions at odd offsets, whose memory is freed as soon as they are bound.
class Request : public Execution {
 public:
  explicit Request(const Compilation& compilation, const Type& output = floats({kWeights}),
                   size_t last_length = kStride)
      : Execution(compilation) {
    const Memory pool = file_.memory();
    OK(sl.ANeuralNetworksExecution_enableInputAndOutputPadding(*this, true));
    OK(sl.ANeuralNetworksExecution_setInputFromMemory(*this, 0, floats({kWeights}), pool, 0, kStride));
    OK(sl.ANeuralNetworksExecution_setOutputFromMemory(*this, 0, output, pool, kStride, kStride));
    OK(sl.ANeuralNetworksExecution_setOutputFromMemory(*this, 1, output, pool, 2 * kStride, last_length));
  }

  void fill(int seed) const { file_.write(0, pattern(kWeights, seed)); }

  void check(int seed) const {
    Floats expected = pattern(kWeights, seed);
    const Floats weights = pattern(kWeights, 1);
    for (size_t i = 0; i < kWeights; ++i) expected[i] += weights[i];
    CHECK(file_.read(kStride, kWeights) == expected);
    for (float& value : expected) value *= 2;
    CHECK(file_.read(2 * kStride, kWeights) == expected);
    CHECK(file_.read(kStride + kBytes, 3) == Floats(3, 0));
  }

  uint64_t duration(int32_t code) const {
    uint64_t nanoseconds = 0;
    OK(sl.ANeuralNetworksExecution_getDuration(*this, code, &nanoseconds));
    return nanoseconds;
  }

 private:
  static constexpr size_t kStride = kBytes + 13;

  SharedFile file_{3 * kStride};
};

}  // namespace

TEST_CASE("shim: every slot is filled") {
  CHECK(sl.feature_level == ANEURALNETWORKS_FEATURE_LEVEL_8);
  for (const uintptr_t slot : std::bit_cast<std::array<uintptr_t, 107>>(sl)) CHECK(slot != 0);
}

TEST_CASE("shim: start-up finds positive figures for each type in order, and no caches or extensions") {
  std::vector<OperandPerformance> figures;
  OK(sl.SL_ANeuralNetworksDevice_forEachOperandPerformanceInfo(
      device(), &figures, [](OperandPerformance figure, void* context) {
        static_cast<std::vector<OperandPerformance>*>(context)->push_back(figure);
      }));
  REQUIRE(figures.size() == ANEURALNETWORKS_MODEL);
  for (int32_t type = 0; type < ANEURALNETWORKS_MODEL; ++type) {
    CHECK(figures[type].type == type);
    CHECK(std::min(figures[type].performance.time, figures[type].performance.power) > 0);
  }
  CHECK(figures[ANEURALNETWORKS_TENSOR_FLOAT32].performance.time < 1);
  for (int32_t kind = 0; kind < 4; ++kind) {
    Performance figure{};
    OK(sl.SL_ANeuralNetworksDevice_getPerformanceInfo(device(), static_cast<PerformanceKind>(kind), &figure));
    CHECK(std::min(figure.time, figure.power) > 0);
  }

  Indices counts(3, 99);
  OK(sl.SL_ANeuralNetworksDevice_getNumberOfCacheFilesNeeded(device(), &counts[0], &counts[1]));
  OK(sl.SL_ANeuralNetworksDevice_getVendorExtensionCount(device(), &counts[2]));
  CHECK(counts == Indices{0, 0, 0});
}

TEST_CASE("shim: fifteen binder threads share one compilation") {
  for (const uint32_t size : {kWeights, size_t{0}}) {
    const Compilation compilation = prepare(size);
    std::vector<std::future<void>> threads(15);
    for (int thread = 0; thread < 15; ++thread) {
      threads[thread] = std::async(std::launch::async, [&, thread] {
        for (int seed = thread * 20; seed < thread * 20 + 20; ++seed) {
          Request request(compilation);
          request.fill(seed);
          OK(sl.ANeuralNetworksExecution_setTimeout(request, INT64_MAX));
          OK(request.compute());
          request.check(seed);
        }
      });
    }
    for (auto& thread : threads) thread.get();
  }
}

TEST_CASE("shim: a reusable execution outlives its compilation") {
  Request request(prepare(0));
  OK(sl.ANeuralNetworksExecution_setReusable(request, true));
  for (const int seed : {5, 6}) {
    request.fill(seed);
    OK(request.compute());
    request.check(seed);
  }
}

TEST_CASE("shim: only the short output is called short, and its true shape is given") {
  const Log log;
  Request request(prepare(0), floats({0}), kBytes - 1);
  GIVES(OUTPUT_INSUFFICIENT_SIZE, request.compute());
  Indices ranks(2);
  Indices dims(2);
  GIVES(NO_ERROR, sl.ANeuralNetworksExecution_getOutputOperandRank(request, 0, &ranks[0]));
  GIVES(NO_ERROR, sl.ANeuralNetworksExecution_getOutputOperandDimensions(request, 0, &dims[0]));
  GIVES(OUTPUT_INSUFFICIENT_SIZE, sl.ANeuralNetworksExecution_getOutputOperandRank(request, 1, &ranks[1]));
  GIVES(OUTPUT_INSUFFICIENT_SIZE, sl.ANeuralNetworksExecution_getOutputOperandDimensions(request, 1, &dims[1]));
  CHECK(ranks == Indices{1, 1});
  CHECK(dims == Indices{kWeights, kWeights});
}

TEST_CASE("shim: a fenced execution reads its input after the fence, and is done when the call returns") {
  const Request request(prepare(kWeights));
  OK(sl.ANeuralNetworksExecution_setMeasureTiming(request, true));
  const Fence fence;
  const Event dependency(sl.ANeuralNetworksEvent_createFromSyncFenceFd, Descriptor(dup(fence)));
  const auto producer = std::async(std::launch::async, [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    request.fill(9);
    fence.signal();
  });

  const ANeuralNetworksEvent* awaited = dependency;
  const Event done(sl.ANeuralNetworksExecution_startComputeWithDependencies, request, &awaited, 1, UINT64_MAX);
  request.check(9);
  int fd = 0;
  GIVES(BAD_DATA, sl.ANeuralNetworksEvent_getSyncFenceFd(done, &fd));
  CHECK(fd == -1);
  OK(sl.ANeuralNetworksEvent_wait(done));
  // The relations that VTS asks for.
  CHECK(request.duration(ANEURALNETWORKS_DURATION_IN_DRIVER) < UINT64_MAX);
  CHECK(request.duration(ANEURALNETWORKS_DURATION_ON_HARDWARE) <= request.duration(ANEURALNETWORKS_DURATION_IN_DRIVER));
  CHECK(request.duration(ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER) <=
        request.duration(ANEURALNETWORKS_DURATION_IN_DRIVER));
  CHECK(request.duration(ANEURALNETWORKS_FENCED_DURATION_ON_HARDWARE) <=
        request.duration(ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER));

  OK(sl.ANeuralNetworksEvent_getSyncFenceFd(dependency, &fd));
  const Descriptor copy(fd);
  eventfd_t count = 0;
  CHECK(eventfd_read(copy, &count) == 0);
}

TEST_CASE("shim: a fence that can never be signalled fails the execution") {
  const Log log;
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  close(ends[1]);
  const Event dependency(sl.ANeuralNetworksEvent_createFromSyncFenceFd, Descriptor(ends[0]));
  const ANeuralNetworksEvent* awaited = dependency;
  ANeuralNetworksEvent* done = nullptr;
  GIVES(OP_FAILED,
        sl.ANeuralNetworksExecution_startComputeWithDependencies(Request(prepare(kWeights)), &awaited, 1, 0, &done));
  GIVES(BAD_DATA, sl.ANeuralNetworksEvent_createFromSyncFenceFd(-1, &done));
  GIVES(BAD_DATA, sl.ANeuralNetworksEvent_createFromSyncFenceFd(1'000'000, &done));
}

TEST_CASE("shim: the deadline ends the wait for a fence that is never signalled") {
  const Log log;
  const Request request(prepare(kWeights));
  OK(sl.ANeuralNetworksExecution_setTimeout(request, 5'000'000));
  GIVES(MISSED_DEADLINE_TRANSIENT, request.compute_after(Fence()));
  CHECK(log.text() == doctest::Contains("a dependency has not finished"));
}

TEST_CASE("diagnostics describe each compilation and execution") {
  struct Heard {
    mutable std::vector<std::string> hashes;
    mutable int executions = 0;
  } heard;
  const auto on_compilation = [](const void* context, const CompilationReport* report) {
    const uint8_t* hash = sl.SL_ANeuralNetworksDiagnosticCompilationInfo_getModelArchHash(report);
    static_cast<const Heard*>(context)->hashes.emplace_back(hash, hash + 32);
    GIVES(NO_ERROR, sl.SL_ANeuralNetworksDiagnosticCompilationInfo_getErrorCode(report));
    CHECK(sl.SL_ANeuralNetworksDiagnosticCompilationInfo_getDeviceIds(report) == doctest::Contains("nnshim-cpu="));
    CHECK(sl.SL_ANeuralNetworksDiagnosticCompilationInfo_getInputDataClass(report) == DataClass::kFloat32);
    CHECK(sl.SL_ANeuralNetworksDiagnosticCompilationInfo_getCompilationTimeNanos(report) > 0);
  };
  const auto on_execution = [](const void* context, const ExecutionReport* report) {
    ++static_cast<const Heard*>(context)->executions;
    CHECK(sl.SL_ANeuralNetworksDiagnosticExecutionInfo_getExecutionMode(report) == ExecutionMode::kSync);
    CHECK(sl.SL_ANeuralNetworksDiagnosticExecutionInfo_getNnApiVersion(report) == ANEURALNETWORKS_FEATURE_LEVEL_8);
    CHECK(sl.SL_ANeuralNetworksDiagnosticExecutionInfo_getRuntimeExecutionTimeNanos(report) > 0);
    CHECK(sl.SL_ANeuralNetworksDiagnosticExecutionInfo_isControlFlowUsed(report));
    CHECK(!sl.SL_ANeuralNetworksDiagnosticExecutionInfo_isCachingEnabled(report));
  };
  sl.SL_ANeuralNetworksDiagnostic_registerCallbacks(on_compilation, on_execution, &heard);
  compile(adder(floats({2}), ANEURALNETWORKS_FUSED_NONE));
  compile(adder(floats({2}), ANEURALNETWORKS_FUSED_RELU));
  compile(adder(floats({3})));
  run(compile(counter()), {{0}, {2}});
  sl.SL_ANeuralNetworksDiagnostic_registerCallbacks(nullptr, nullptr, nullptr);

  REQUIRE(heard.hashes.size() == 4);
  CHECK(heard.hashes[0] == heard.hashes[1]);
  CHECK(heard.hashes[0] != heard.hashes[2]);
  CHECK(heard.executions == 1);
}

TEST_CASE("a device memory that an execution writes has no other role in it") {
  Model model;
  const Indices inputs = {model.operand(floats({2})), model.operand(floats({2}))};
  model.finish(inputs, {model.apply(ANEURALNETWORKS_NEG, {inputs[0]}, floats({2})),
                        model.apply(ANEURALNETWORKS_NEG, {inputs[1]}, floats({2}))});
  const Compilation compilation = compile(model);
  const MemoryDesc desc(sl.ANeuralNetworksMemoryDesc_create);
  for (const uint32_t index : {0, 1}) {
    OK(sl.ANeuralNetworksMemoryDesc_addInputRole(desc, compilation, index, 1));
    OK(sl.ANeuralNetworksMemoryDesc_addOutputRole(desc, compilation, index, 1));
  }
  OK(sl.ANeuralNetworksMemoryDesc_finish(desc));
  const Memory memory(sl.ANeuralNetworksMemory_createFromDesc, desc);

  // The first `from_memory` inputs and `to_memory` outputs are the device memory.
  const auto compute = [&](int from_memory, int to_memory) {
    OK(sl.ANeuralNetworksMemory_copy(SharedFile(2 * sizeof(float)).memory(), memory));
    Execution execution(compilation);
    const Floats given{1, 2};
    std::array<Floats, 2> results{given, given};
    for (const int i : {0, 1}) {
      OK(i < from_memory ? sl.ANeuralNetworksExecution_setInputFromMemory(execution, i, nullptr, memory, 0, 0)
                         : execution.input(i, given));
      OK(i < to_memory ? sl.ANeuralNetworksExecution_setOutputFromMemory(execution, i, nullptr, memory, 0, 0)
                       : execution.output(i, results[i]));
    }
    return execution.compute();
  };
  GIVES(BAD_DATA, compute(1, 1));
  GIVES(BAD_DATA, compute(0, 2));
  OK(compute(2, 0));
}

TEST_CASE("a model whose shapes or constants are wrong builds, is declined, and fails to compile") {
  const auto check = [](Model& model, uint32_t input, uint32_t output) {
    model.finish({input}, {output});
    CHECK(supported(model, 1) == std::vector{false});
    GIVES(BAD_DATA, sl.ANeuralNetworksCompilation_finish(unfinished_compilation(model)));
  };
  SUBCASE("a depthwise filter whose first dimension is not 1") {
    Model model;
    const uint32_t input = model.operand(floats({1, 3, 3, 2}));
    const uint32_t one = model.integer(1);
    const Indices inputs = {
        input, model.constant({2, 1, 1, 2}, Floats(4)),  model.constant({2}, Floats(2)), one, one, one,
        one,   model.integer(ANEURALNETWORKS_FUSED_NONE)};
    check(model, input, model.apply(ANEURALNETWORKS_DEPTHWISE_CONV_2D, inputs, floats({1, 3, 3, 2})));
  }
  SUBCASE("a shrunk axis with two elements") {
    Model model;
    const uint32_t input = model.operand(floats({3}));
    const auto list = [&](int32_t value) {
      return model.constant({ANEURALNETWORKS_TENSOR_INT32, {1}}, std::as_bytes(std::span(&value, 1)));
    };
    const Indices inputs = {input, list(0), list(2), list(1), model.integer(0), model.integer(0), model.integer(1)};
    check(model, input, model.apply(ANEURALNETWORKS_STRIDED_SLICE, inputs, floats({1})));
  }
}

TEST_CASE("each request that has no effect leaves a line in the log") {
  const Log log;
  prepare(kWeights);
  for (const char* request : {"the priority is ignored", "timeout is ignored", "the cache is ignored"}) {
    CHECK(log.text() == doctest::Contains(request));
  }
}
