// Apps that share the service: what one takes must leave enough for the others.

#include <algorithm>
#include <deque>
#include <future>

#include "fake_android.h"

using namespace client;
using doctest::Contains;
using fake_android::CallFrom;
using fake_android::Property;

namespace {

constexpr uint32_t kMiB = 1 << 18;  // in floats

// Holds a tensor of rows x columns floats between two layers, whatever is fused, yet has small inputs and a small
// output.
Model spread(uint32_t rows, uint32_t columns) {
  Model model;
  const Indices inputs{model.operand(floats({rows, 1})), model.operand(floats({1, columns}))};
  const uint32_t table =
      model.apply(ANEURALNETWORKS_ADD, {inputs[0], inputs[1], model.integer(0)}, floats({rows, columns}));
  const int32_t axis = 1;
  const uint32_t axes = model.constant({ANEURALNETWORKS_TENSOR_INT32, {1}}, std::as_bytes(std::span(&axis, 1)));
  model.finish(inputs, {model.apply(ANEURALNETWORKS_MEAN, {table, axes, model.integer(0)}, floats({rows}))});
  return model;
}

int run_spread(const Compilation& compilation, uint32_t rows, uint32_t columns) {
  const Floats down(rows);
  const Floats across(columns);
  Floats means(rows);
  Execution execution(compilation);
  OK(execution.input(0, down, floats({rows, 1})));
  OK(execution.input(1, across, floats({1, columns})));
  OK(execution.output(0, means));
  return execution.compute();
}

int try_allocate(uint32_t count) {
  const MemoryDesc desc(sl.ANeuralNetworksMemoryDesc_create);
  OK(sl.ANeuralNetworksMemoryDesc_addInputRole(desc, compile(adder(floats({count}))), 0, 1));
  OK(sl.ANeuralNetworksMemoryDesc_finish(desc));
  ANeuralNetworksMemory* memory = nullptr;
  const int result = sl.ANeuralNetworksMemory_createFromDesc(desc, &memory);
  sl.ANeuralNetworksMemory_free(memory);
  return result;
}

Compilation compile_as(int app) {
  const CallFrom call(app);
  return compile(adder());
}

// Binder threads, each in a fenced execution whose fence stays unsignalled until the end.
class Waiters {
 public:
  ~Waiters() { fence_.signal(); }

  void add(int app, int count) {
    for (int i = 0; i < count; ++i) {
      results_.push_back(
          std::async(std::launch::async, [this, app] { return Sum(compile_as(app)).compute_after(fence_); }));
    }
  }

  void await_refusals(int count) const {
    const auto has_ended = [](const std::future<int>& result) {
      return result.wait_for(std::chrono::milliseconds(1)) == std::future_status::ready;
    };
    while (std::count_if(results_.begin(), results_.end(), has_ended) < count) {
    }
  }

  // Signals the fence, and counts the executions that then succeed.
  int release() {
    fence_.signal();
    int served = 0;
    for (std::future<int>& result : results_) {
      const int code = result.get();
      if (code == ANEURALNETWORKS_NO_ERROR)
        ++served;
      else
        GIVES(OP_FAILED, code);
    }
    return served;
  }

 private:
  Fence fence_;
  std::deque<std::future<int>> results_;
};

}  // namespace

TEST_CASE("by default an app cannot have gigabytes, and a program that loaded the library can") {
  const Log log;
  const Model model = spread(1 << 15, 3 << 13);  // 3 GiB
  compile(model);
  const CallFrom call(1);
  GIVES(OUT_OF_MEMORY, sl.ANeuralNetworksCompilation_finish(unfinished_compilation(model)));
  CHECK(log.text() == Contains("past the memory limit"));
  GIVES(OUT_OF_MEMORY, run_spread(compile(spread(0, 0)), 1 << 15, 3 << 13));
  GIVES(OUT_OF_MEMORY, try_allocate(3072 * kMiB));
}

TEST_CASE("an app's limit covers all that it holds, until it lets go, and nothing of another app's") {
  const Log log;
  const Property limit("vendor.nnshim.memory_limit_mb", "10");
  const CallFrom call(1);
  Compilation first = compile(spread(1024, 1536));  // 6 MiB
  const Compilation second = compile(spread(1024, 1536));
  OK(run_spread(first, 1024, 1536));
  GIVES(OUT_OF_MEMORY, run_spread(second, 1024, 1536));
  GIVES(OUT_OF_MEMORY, try_allocate(6 * kMiB));
  Model model;
  const Floats weights(6 * kMiB);
  GIVES(OUT_OF_MEMORY, sl.ANeuralNetworksModel_setOperandValue(model, model.operand(floats({6 * kMiB})), weights.data(),
                                                               weights.size() * sizeof(float)));
  {
    const CallFrom other(2);
    OK(try_allocate(6 * kMiB));
  }
  first.free();
  OK(run_spread(second, 1024, 1536));
}

TEST_CASE("the copies that reference kernels work on count too") {
  const Log log;
  const Property limit("vendor.nnshim.memory_limit_mb", "10");
  const CallFrom call(1);
  GIVES(OUT_OF_MEMORY, run_spread(compile(spread(1024, 1536), "nnapi-reference"), 1024, 1536));
  OK(run_spread(compile(spread(64, 64), "nnapi-reference"), 64, 64));
}

TEST_CASE("a limit of 0 is none") {
  const Property limit("vendor.nnshim.memory_limit_mb", "0");
  const CallFrom call(1);
  compile(spread(1 << 15, 3 << 13));
}

TEST_CASE("one app's waits leave threads for another's") {
  const Log log;
  Waiters waiters;
  waiters.add(/*app=*/1, 12);
  waiters.await_refusals(4);
  const Fence signalled;
  signalled.signal();
  OK(Sum(compile_as(1)).compute_after(signalled));

  // The other app is let in to wait, and so runs into its own deadline.
  const Sum other(compile_as(2));
  OK(sl.ANeuralNetworksExecution_setTimeout(other, 5'000'000));
  GIVES(MISSED_DEADLINE_TRANSIENT, other.compute_after(Fence()));
  CHECK(waiters.release() == 8);
  CHECK(log.text() == Contains("8 executions of this app already wait"));
}

TEST_CASE("many apps' waits leave threads for computing") {
  const Log log;
  Waiters waiters;
  for (int app = 1; app <= 8; ++app) waiters.add(app, 4);
  waiters.await_refusals(8);
  OK(Sum(compile_as(9)).compute());
  CHECK(waiters.release() == 24);
}

TEST_CASE("an app that sets no deadline does not wait for ever") {
  const Log log;
  const Property timeout("vendor.nnshim.fence_timeout_ms", "5");
  const Sum sum(compile_as(1));
  OK(sl.ANeuralNetworksExecution_setReusable(sum, true));
  const Fence fence;
  // More often than it may wait at once, so each wait must give its place back.
  for (int i = 0; i < 10; ++i) GIVES(MISSED_DEADLINE_TRANSIENT, sum.compute_after(fence));
  fence.signal();
  OK(sum.compute_after(fence));
  CHECK(sum.result == kSum);
}
