// Hardware buffers that are not coherent.

#include <future>
#include <thread>

#include "fake_android.h"

using namespace client;

namespace {

constexpr size_t kPair = 2 * sizeof(float);

// Of adder(): the inputs are the first two pairs of one memory, and the output is a pair of another, or of the same.
Execution bind(const Memory& inputs, const Memory& output, size_t output_offset) {
  Execution execution(compile(adder()));
  OK(sl.ANeuralNetworksExecution_setInputFromMemory(execution, 0, nullptr, inputs, 0, kPair));
  OK(sl.ANeuralNetworksExecution_setInputFromMemory(execution, 1, nullptr, inputs, kPair, kPair));
  OK(sl.ANeuralNetworksExecution_setOutputFromMemory(execution, 0, nullptr, output, output_offset, kPair));
  OK(sl.ANeuralNetworksExecution_setReusable(execution, true));
  return execution;
}

}  // namespace

TEST_CASE("each computation sees what a device last wrote, and shows its output when it returns") {
  AHardwareBuffer inputs{.on_device = Floats(4)};
  AHardwareBuffer output{.on_device = Floats(4)};
  {
    Execution execution = bind(inputs.memory(), output.memory(), kPair);
    CHECK(inputs.locks == 0);
    for (const float frame : {1.F, 2.F}) {
      inputs.on_device = {frame, 2, 10, 20};
      output.on_device[0] = frame;
      OK(execution.compute());
      CHECK(output.on_device == Floats{frame, 0, frame + 10, 22});
      CHECK((inputs.locked_for | output.locked_for) == 0);
    }
    CHECK(inputs.locks == 2);
    CHECK(inputs.references == 1);
  }
  CHECK(inputs.references == 0);
  CHECK(output.references == 0);
}

TEST_CASE("a buffer with both inputs and an output is locked once") {
  AHardwareBuffer buffer{.on_device = {1, 2, 10, 20, 0, 0}};
  const Memory memory = buffer.memory();
  OK(bind(memory, memory, 2 * kPair).compute());
  CHECK(buffer.on_device == Floats{1, 2, 10, 20, 11, 22});
  CHECK(buffer.locks == 1);
}

TEST_CASE("a buffer is locked only after the fences") {
  AHardwareBuffer inputs{.on_device = Floats(4), .usage = AHardwareBuffer::kRead};
  AHardwareBuffer output{.on_device = Floats(2), .usage = AHardwareBuffer::kWrite};
  const Execution execution = bind(inputs.memory(), output.memory(), 0);
  const Fence fence;
  const auto camera = std::async(std::launch::async, [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    const std::lock_guard hold(inputs.bus);
    inputs.on_device = {1, 2, 10, 20};
    fence.signal();
  });
  OK(execution.compute_after(fence));
  CHECK(output.on_device == kSum);
}

TEST_CASE("a lock that fails fails the computation alone, and leaves nothing locked") {
  const Log log;
  AHardwareBuffer inputs{.on_device = {1, 2, 10, 20}, .lock_status = -16};
  AHardwareBuffer output{.on_device = Floats(2)};
  Execution execution = bind(inputs.memory(), output.memory(), 0);
  GIVES(UNMAPPABLE, execution.compute());
  CHECK(log.text() == doctest::Contains("status -16"));
  CHECK(output.locked_for == 0);
  inputs.lock_status = 0;
  OK(execution.compute());
  CHECK(output.on_device == kSum);
}

TEST_CASE("constants and copies hold a lock only while they read or write") {
  AHardwareBuffer weights{.on_device = pattern(64, 1)};
  Model model;
  const Indices terms{model.operand(floats({64})), model.operand(floats({64})), model.integer(0)};
  OK(sl.ANeuralNetworksModel_setOperandValueFromMemory(model, terms[1], weights.memory(), 0, 64 * sizeof(float)));
  CHECK(weights.locked_for == 0);
  model.finish({terms[0]}, {model.apply(ANEURALNETWORKS_ADD, terms, floats({64}))});
  CHECK(run(compile(model), {Floats(64)}) == weights.on_device);

  AHardwareBuffer copy{.on_device = Floats(64)};
  const Memory destination = copy.memory();
  OK(sl.ANeuralNetworksMemory_copy(weights.memory(), destination));
  CHECK(copy.on_device == weights.on_device);
}

TEST_CASE("a buffer that the CPU cannot use is refused") {
  const Log log;
  AHardwareBuffer buffer{.on_device = Floats(2), .usage = 0};
  ANeuralNetworksMemory* memory = nullptr;
  GIVES(UNMAPPABLE, sl.ANeuralNetworksMemory_createFromAHardwareBuffer(&buffer, &memory));
  CHECK(buffer.references == 0);

  Execution execution(compile(adder()));
  buffer.usage = AHardwareBuffer::kRead;
  GIVES(BAD_DATA, sl.ANeuralNetworksExecution_setOutputFromMemory(execution, 0, nullptr, buffer.memory(), 0, kPair));
  GIVES(BAD_DATA, sl.ANeuralNetworksExecution_setInputFromMemory(execution, 0, nullptr, buffer.memory(), 0, 4));

  buffer.format = AHARDWAREBUFFER_FORMAT_R8G8B8A8_UNORM;
  OK(sl.ANeuralNetworksExecution_setOutputFromMemory(execution, 0, nullptr, buffer.memory(), 0, 0));
  for (const int32_t index : {0, 1}) OK(execution.input(index, kSum));
  GIVES(UNMAPPABLE, execution.compute());
}
