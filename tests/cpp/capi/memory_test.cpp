// Memories from descriptors and from descriptions.

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "client.h"

using namespace client;

namespace {

// For the first input and the output of each compilation.
Memory allocate(std::initializer_list<ANeuralNetworksCompilation*> compilations, const Indices& dims = {}) {
  const MemoryDesc desc(sl.ANeuralNetworksMemoryDesc_create);
  OK(sl.ANeuralNetworksMemoryDesc_setDimensions(desc, dims.size(), dims.data()));
  for (const ANeuralNetworksCompilation* compilation : compilations) {
    OK(sl.ANeuralNetworksMemoryDesc_addInputRole(desc, compilation, 0, 1));
    OK(sl.ANeuralNetworksMemoryDesc_addOutputRole(desc, compilation, 0, 0.5F));
  }
  OK(sl.ANeuralNetworksMemoryDesc_finish(desc));
  return Memory(sl.ANeuralNetworksMemory_createFromDesc, desc);
}

int write_sum(const Compilation& compilation, const Memory& memory) {
  const Floats values{1, 2};
  Execution execution(compilation);
  OK(execution.input(0, values, floats({2})));
  OK(execution.input(1, values, floats({2})));
  OK(sl.ANeuralNetworksExecution_setOutputFromMemory(execution, 0, nullptr, memory, 0, 0));
  return execution.compute();
}

// Adds {10, 20} to the memory's contents.
int read_sum(const Compilation& compilation, const Memory& memory, Floats& result) {
  const Floats values{10, 20};
  Execution execution(compilation);
  OK(sl.ANeuralNetworksExecution_setInputFromMemory(execution, 0, floats({2}), memory, 0, 0));
  OK(execution.input(1, values, floats({2})));
  OK(execution.output(0, result));
  return execution.compute();
}

}  // namespace

TEST_CASE("a descriptor must be mappable as asked") {
  const Log log;
  const SharedFile file(16);
  const auto create = [](size_t size, int protection, int fd, size_t offset) {
    ANeuralNetworksMemory* memory = nullptr;
    const int result = ANeuralNetworksMemory_createFromFd(size, protection, fd, offset, &memory);
    ANeuralNetworksMemory_free(memory);
    return result;
  };
  GIVES(NO_ERROR, create(15, PROT_READ, file, 1));
  GIVES(BAD_DATA, create(16, PROT_READ, file, 1));
  GIVES(BAD_DATA, create(SIZE_MAX, PROT_READ, file, 2));
  GIVES(BAD_DATA, create(0, PROT_READ, file, 0));
  GIVES(BAD_DATA, create(16, PROT_EXEC, file, 0));
  GIVES(BAD_DATA, create(16, PROT_READ, -1, 0));
  const Descriptor read_only(open(("/proc/self/fd/" + std::to_string(file)).c_str(), O_RDONLY));
  GIVES(UNMAPPABLE, create(16, PROT_READ | PROT_WRITE, read_only, 0));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksMemory_createFromFd(16, PROT_READ, file, 0, nullptr));
}

TEST_CASE("hardware buffers are Android's alone") {
  const Log log;
  ANeuralNetworksMemory* memory = nullptr;
  GIVES(UNEXPECTED_NULL, ANeuralNetworksMemory_createFromAHardwareBuffer(nullptr, &memory));
  GIVES(OP_FAILED,
        ANeuralNetworksMemory_createFromAHardwareBuffer(reinterpret_cast<const AHardwareBuffer*>(&log), &memory));
}

TEST_CASE("a region must lie in its memory, and be allowed by its protection") {
  const Log log;
  const Execution execution(compile(adder()));
  const SharedFile file(20);
  const Memory memory = file.memory();
  GIVES(BAD_DATA, ANeuralNetworksExecution_setInputFromMemory(execution, 0, nullptr, memory, 13, 8));
  GIVES(BAD_DATA, ANeuralNetworksExecution_setInputFromMemory(execution, 0, nullptr, memory, SIZE_MAX, 8));
  GIVES(BAD_DATA, ANeuralNetworksExecution_setInputFromMemory(execution, 0, nullptr, memory, 0, 0));
  GIVES(BAD_DATA, ANeuralNetworksExecution_setInputFromMemory(execution, 0, nullptr, memory, 0, 20));
  GIVES(BAD_DATA, ANeuralNetworksExecution_setInputFromMemory(execution, 0, nullptr, file.memory(0, PROT_NONE), 0, 8));
  GIVES(BAD_DATA, ANeuralNetworksExecution_setOutputFromMemory(execution, 0, nullptr, file.memory(0, PROT_READ), 0, 8));
  GIVES(BAD_DATA, ANeuralNetworksMemory_copy(memory, file.memory(0, PROT_READ)));
}

TEST_CASE("rewriting a mapped constant does not change a shape") {
  const SharedFile file(8);
  const auto write_shape = [&](std::array<int32_t, 2> shape) { file.write(0, std::as_bytes(std::span(shape))); };
  write_shape({2, -1});
  Model model;
  const uint32_t input = model.operand(floats({0}));
  const uint32_t shape = model.operand({ANEURALNETWORKS_TENSOR_INT32, {2}});
  OK(ANeuralNetworksModel_setOperandValueFromMemory(model, shape, file.memory(), 0, 8));
  model.finish({input}, {model.apply(ANEURALNETWORKS_RESHAPE, {input, shape}, floats({0, 0}))});
  Execution execution(compile(model));
  write_shape({3, -1});

  const Floats values(6);
  Floats result(6);
  OK(execution.input(0, values, floats({6})));
  OK(execution.output(0, result));
  OK(execution.compute());
  Indices dims(2);
  OK(ANeuralNetworksExecution_getOutputOperandDimensions(execution, 0, dims.data()));
  CHECK(dims == Indices{2, 3});
}

TEST_CASE("the roles of a description must agree") {
  const Log log;
  const Compilation compilation = compile(adder());
  const MemoryDesc desc(ANeuralNetworksMemoryDesc_create);
  const auto add = [&](const Compilation& to, uint32_t index = 0, float frequency = 1) {
    return ANeuralNetworksMemoryDesc_addInputRole(desc, to, index, frequency);
  };
  const auto set_dims = [&](const Indices& dims) {
    return ANeuralNetworksMemoryDesc_setDimensions(desc, dims.size(), dims.data());
  };
  ANeuralNetworksMemory* memory = nullptr;
  GIVES(BAD_DATA, ANeuralNetworksMemoryDesc_finish(desc));
  GIVES(BAD_STATE, ANeuralNetworksMemory_createFromDesc(desc, &memory));
  GIVES(UNEXPECTED_NULL, ANeuralNetworksMemoryDesc_setDimensions(desc, 1, nullptr));
  GIVES(BAD_DATA, add(unfinished_compilation(adder())));
  GIVES(BAD_DATA, add(compilation, 2));
  GIVES(BAD_DATA, add(compilation, 0, 0));
  GIVES(BAD_DATA, add(compilation, 0, 1.5F));
  OK(add(compilation));
  GIVES(BAD_DATA, add(compilation));
  GIVES(BAD_DATA, add(compile(adder(floats({3})))));
  GIVES(BAD_DATA, add(compile(adder({ANEURALNETWORKS_TENSOR_FLOAT16, {2}}))));
  GIVES(NO_ERROR, add(compile(adder(floats({0})))));
  GIVES(BAD_DATA, set_dims({2, 1}));
  GIVES(NO_ERROR, set_dims({0}));
  OK(ANeuralNetworksMemoryDesc_finish(desc));
  GIVES(BAD_STATE, add(compilation, 1));
  GIVES(BAD_STATE, set_dims({2}));
  GIVES(BAD_STATE, ANeuralNetworksMemoryDesc_finish(desc));
}

TEST_CASE("a described memory carries a tensor between executions, once it is written") {
  const Log log;
  const Compilation compilation = compile(adder(floats({0})));
  const Compilation failing = compile_for_any_device(adder(floats({2}), 999));
  const Memory memory = allocate({compilation, failing});
  Floats result(2);
  GIVES(OP_FAILED, read_sum(compilation, memory, result));
  OK(write_sum(compilation, memory));
  OK(read_sum(compilation, memory, result));
  CHECK(result == Floats{12, 24});
  GIVES(OP_FAILED, write_sum(failing, memory));
  GIVES(OP_FAILED, read_sum(compilation, memory, result));

  const Execution execution(compilation);
  GIVES(BAD_DATA, ANeuralNetworksExecution_setInputFromMemory(execution, 0, floats({2}), memory, 0, 8));
  GIVES(BAD_DATA, ANeuralNetworksExecution_setInputFromMemory(execution, 1, floats({2}), memory, 0, 0));
  GIVES(BAD_DATA, ANeuralNetworksExecution_setInputFromMemory(execution, 0, floats({3}), memory, 0, 0));
  Model model;
  GIVES(BAD_DATA, ANeuralNetworksModel_setOperandValueFromMemory(model, model.operand(floats({2})), memory, 0, 8));
}

TEST_CASE("copying needs a written source of the same size and shape") {
  const Log log;
  const Compilation compilation = compile(adder(floats({})));
  const Memory row = allocate({compilation}, {1, 2});
  const Memory other_row = allocate({compilation}, {1, 2});
  const Memory column = allocate({compilation}, {2, 1});
  const SharedFile from(8);
  const SharedFile to(8);
  from.write(0, kSum);
  GIVES(BAD_DATA, sl.ANeuralNetworksMemory_copy(row, to.memory()));
  OK(sl.ANeuralNetworksMemory_copy(from.memory(), row));
  OK(sl.ANeuralNetworksMemory_copy(row, other_row));
  OK(sl.ANeuralNetworksMemory_copy(other_row, to.memory()));
  CHECK(to.read(0, 2) == kSum);
  GIVES(BAD_DATA, sl.ANeuralNetworksMemory_copy(row, column));
  GIVES(BAD_DATA, sl.ANeuralNetworksMemory_copy(SharedFile(4).memory(), row));
  GIVES(BAD_DATA, sl.ANeuralNetworksMemory_copy(row, to.memory()));
}
