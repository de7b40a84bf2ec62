#include "client.h"

#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <fstream>

namespace client {

Type::operator const ANeuralNetworksOperandType*() const {
  view = {code, static_cast<uint32_t>(dims.size()), dims.empty() ? nullptr : dims.data(), scale, zero_point};
  return &view;
}

uint32_t Model::operand(const Type& type) {
  OK(sl.ANeuralNetworksModel_addOperand(*this, type));
  return operands_++;
}

uint32_t Model::constant(const Type& type, std::span<const std::byte> value) {
  const uint32_t index = operand(type);
  OK(sl.ANeuralNetworksModel_setOperandValue(*this, index, value.data(), value.size()));
  return index;
}

uint32_t Model::constant(const Indices& dims, const Floats& values) {
  return constant(floats(dims), std::as_bytes(std::span(values)));
}

uint32_t Model::integer(int32_t value) {
  return constant(Type{ANEURALNETWORKS_INT32}, std::as_bytes(std::span(&value, 1)));
}

uint32_t Model::subgraph(const Model& model) {
  const uint32_t index = operand({ANEURALNETWORKS_MODEL});
  OK(sl.ANeuralNetworksModel_setOperandValueFromModel(*this, index, model));
  return index;
}

int Model::add(int32_t operation, const Indices& inputs, const Indices& outputs) {
  return sl.ANeuralNetworksModel_addOperation(*this, operation, inputs.size(), inputs.data(), outputs.size(),
                                              outputs.data());
}

uint32_t Model::apply(int32_t operation, const Indices& inputs, const Type& output) {
  const uint32_t index = operand(output);
  OK(add(operation, inputs, {index}));
  return index;
}

int Model::identify(const Indices& inputs, const Indices& outputs) {
  return sl.ANeuralNetworksModel_identifyInputsAndOutputs(*this, inputs.size(), inputs.data(), outputs.size(),
                                                          outputs.data());
}

void Model::finish(const Indices& inputs, const Indices& outputs) {
  OK(identify(inputs, outputs));
  OK(sl.ANeuralNetworksModel_finish(*this));
}

Model adder(const Type& type, int32_t activation) {
  Model model;
  const uint32_t a = model.operand(type);
  const uint32_t b = model.operand(type);
  model.finish({a, b}, {model.apply(ANEURALNETWORKS_ADD, {a, b, model.integer(activation)}, type)});
  return model;
}

Model counter() {
  const Type one = floats({1});
  const auto with_two_inputs = [&](const auto& compute) {
    Model model;
    const uint32_t count = model.operand(one);
    const uint32_t limit = model.operand(one);
    model.finish({count, limit}, {compute(model, count, limit)});
    return model;
  };
  const Model condition = with_two_inputs([](Model& model, uint32_t count, uint32_t limit) {
    return model.apply(ANEURALNETWORKS_LESS, {count, limit}, {ANEURALNETWORKS_TENSOR_BOOL8, {1}});
  });
  const Model body = with_two_inputs([&](Model& model, uint32_t count, uint32_t /*limit*/) {
    return model.apply(ANEURALNETWORKS_ADD, {count, model.constant({1}, Floats{1}), model.integer(0)}, one);
  });
  return with_two_inputs([&](Model& model, uint32_t count, uint32_t limit) {
    return model.apply(ANEURALNETWORKS_WHILE, {model.subgraph(condition), model.subgraph(body), count, limit}, one);
  });
}

Model network() {
  const Type image = floats({1, 32, 32, 16});
  Model model;
  const uint32_t input = model.operand(image);
  const uint32_t one = model.integer(1);
  const uint32_t same = model.integer(ANEURALNETWORKS_PADDING_SAME);
  const uint32_t relu = model.integer(ANEURALNETWORKS_FUSED_RELU);
  const uint32_t bias = model.constant({16}, pattern(16, 1));
  const uint32_t spatial = model.constant({1, 3, 3, 16}, pattern(144, 2));
  const uint32_t pointwise = model.constant({16, 1, 1, 16}, pattern(256, 3));
  uint32_t x = model.apply(ANEURALNETWORKS_DEPTHWISE_CONV_2D, {input, spatial, bias, same, one, one, one, relu}, image);
  x = model.apply(ANEURALNETWORKS_CONV_2D, {x, pointwise, bias, same, one, one, relu}, image);
  model.finish({input}, {model.apply(ANEURALNETWORKS_ADD, {x, input, relu}, image)});
  return model;
}

Floats pattern(size_t count, int seed) {
  Floats values(count);
  for (size_t i = 0; i < count; ++i) values[i] = std::sin(static_cast<float>(i * 7 + seed));
  return values;
}

ANeuralNetworksDevice* device(std::string_view name) {
  uint32_t count = 0;
  OK(sl.ANeuralNetworks_getDeviceCount(&count));
  for (uint32_t i = 0; i < count; ++i) {
    ANeuralNetworksDevice* found = nullptr;
    const char* found_name = nullptr;
    OK(sl.ANeuralNetworks_getDevice(i, &found));
    OK(sl.ANeuralNetworksDevice_getName(found, &found_name));
    if (found_name == name) return found;
  }
  return nullptr;
}

Compilation unfinished_compilation(const Model& model, std::string_view device_name) {
  const ANeuralNetworksDevice* chosen = device(device_name);
  return Compilation(sl.ANeuralNetworksCompilation_createForDevices, model, &chosen, 1);
}

Compilation compile(const Model& model, std::string_view device_name) {
  Compilation compilation = unfinished_compilation(model, device_name);
  OK(sl.ANeuralNetworksCompilation_finish(compilation));
  return compilation;
}

Compilation compile_for_any_device(const Model& model) {
  Compilation compilation(ANeuralNetworksCompilation_create, model);
  OK(sl.ANeuralNetworksCompilation_finish(compilation));
  return compilation;
}

std::vector<bool> supported(const Model& model, size_t operations, std::string_view device_name) {
  const ANeuralNetworksDevice* chosen = device(device_name);
  const auto flags = std::make_unique<bool[]>(operations);  // NOLINT(modernize-avoid-c-arrays): vector<bool> is packed
  OK(sl.ANeuralNetworksModel_getSupportedOperationsForDevices(model, &chosen, 1, flags.get()));
  std::vector<bool> answers(flags.get(), flags.get() + operations);
  return answers;
}

int Execution::input(int32_t index, const Floats& values, const ANeuralNetworksOperandType* type) {
  return sl.ANeuralNetworksExecution_setInput(*this, index, type, values.data(), std::span(values).size_bytes());
}

int Execution::output(int32_t index, Floats& values, const ANeuralNetworksOperandType* type) {
  return sl.ANeuralNetworksExecution_setOutput(*this, index, type, values.data(), std::span(values).size_bytes());
}

int Execution::compute_after(const Fence& fence) const {
  const Event dependency(sl.ANeuralNetworksEvent_createFromSyncFenceFd, fence);
  const ANeuralNetworksEvent* awaited = dependency;
  ANeuralNetworksEvent* done = nullptr;
  const int result = sl.ANeuralNetworksExecution_startComputeWithDependencies(*this, &awaited, 1, 0, &done);
  sl.ANeuralNetworksEvent_free(done);
  return result;
}

Sum::Sum(const Compilation& compilation) : Execution(compilation) {
  OK(input(0, a));
  OK(input(1, b));
  OK(output(0, result));
}

Floats run(const Compilation& compilation, const std::vector<Floats>& inputs) {
  Execution execution(compilation);
  for (int32_t i = 0; i < std::ssize(inputs); ++i) OK(execution.input(i, inputs[i]));
  Floats result(inputs[0].size(), NAN);
  OK(execution.output(0, result));
  OK(execution.compute());
  return result;
}

Descriptor::Descriptor(int fd) : fd_(fd) { REQUIRE(fd >= 0); }

Descriptor::~Descriptor() { close(fd_); }

Fence::Fence() : Descriptor(eventfd(0, 0)) {}

void Fence::signal() const { eventfd_write(*this, 1); }

Folder::Folder() : path(std::filesystem::temp_directory_path() / ("nnshim test " + std::to_string(getpid()))) {}

const std::filesystem::path& Folder::make() const {
  std::filesystem::create_directory(path);
  return path;
}

std::string read_text(const std::filesystem::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator(file), {}};
}

// Android's C library has memfd_create() only from API level 30.
SharedFile::SharedFile(size_t size) : Descriptor(static_cast<int>(syscall(SYS_memfd_create, "test", 0))), size_(size) {
  REQUIRE(ftruncate(*this, static_cast<off_t>(size)) == 0);
}

void SharedFile::write(size_t offset, std::span<const std::byte> bytes) const {
  REQUIRE(pwrite(*this, bytes.data(), bytes.size(), static_cast<off_t>(offset)) == std::ssize(bytes));
}

Floats SharedFile::read(size_t offset, size_t count) const {
  Floats values(count);
  const auto bytes = std::as_writable_bytes(std::span(values));
  REQUIRE(pread(*this, bytes.data(), bytes.size(), static_cast<off_t>(offset)) == std::ssize(bytes));
  return values;
}

Memory SharedFile::memory(size_t offset, int protection) const {
  return Memory(sl.ANeuralNetworksMemory_createFromFd, size_ - offset, protection, *this, offset);
}

Log::Log() : standard_error_(dup(STDERR_FILENO)) { dup2(file_, STDERR_FILENO); }

Log::~Log() { dup2(standard_error_, STDERR_FILENO); }

doctest::String Log::text() const {
  std::string text(lseek(file_, 0, SEEK_CUR), '\0');
  REQUIRE(pread(file_, text.data(), text.size(), 0) == std::ssize(text));
  return text.c_str();
}

Option::Option(const char* name, const std::string& value) : name_(name) { setenv(name, value.c_str(), 1); }

Option::~Option() { unsetenv(name_); }

}  // namespace client
