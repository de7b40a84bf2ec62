// libFuzzer target: reads bytes as a sequence of C API calls. capi_seeds.py writes valid sequences to start from.
#include <nnshim/NeuralNetworks.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <list>
#include <memory>
#include <span>
#include <vector>

namespace {

constexpr size_t kLongestBuffer = 16'384;
constexpr uint64_t kLoopTimeout = 2'000'000;

void expect(bool condition) {
  if (!condition) std::abort();
}

// Android's shim aborts on any code past these.
bool succeeded(int result) {
  expect(result >= ANEURALNETWORKS_NO_ERROR && result <= ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT);
  return result == ANEURALNETWORKS_NO_ERROR;
}

template <class T>
using Handle = std::shared_ptr<T>;

// Null if the call fails, which later calls must then cope with.
template <class T>
Handle<T> make(void (*free)(T*), auto create, const auto&... arguments) {
  T* handle = nullptr;
  expect(succeeded(create(arguments..., &handle)) == (handle != nullptr));
  return {handle, free};
}

struct Type {
  ANeuralNetworksOperandType fields{};
  std::vector<uint32_t> dims;

  const ANeuralNetworksOperandType* get() {
    fields.dimensionCount = dims.size();
    fields.dimensions = dims.empty() ? nullptr : dims.data();
    return &fields;
  }

  size_t bytes() const {
    constexpr std::array<size_t, 16> kSizes{4, 4, 4, 4, 4, 1, 1, 2, 2, 1, 2, 1, 2, 1, 1, 4};
    size_t total = kSizes[fields.type % kSizes.size()];
    for (const uint32_t dim : dims) total = std::min(total * dim, kLongestBuffer);
    return total;
  }
};

struct Model {
  Handle<ANeuralNetworksModel> handle = make(ANeuralNetworksModel_free, ANeuralNetworksModel_create);
  std::vector<Type> operands;
  std::vector<uint32_t> inputs;
  size_t operations = 0;

  Type type(size_t operand) const { return operand < operands.size() ? operands[operand] : Type{}; }
};

class Session {
 public:
  // The first four bytes swap one dimension and one type for another throughout, which tends to keep a model valid.
  explicit Session(std::span<const uint8_t> script) : script_(script), swaps_(read<std::array<uint8_t, 4>>()) {}

  void play() {
    // capi_seeds.py lists these in the same order.
    constexpr std::array kCalls{
        &Session::new_model,    &Session::add_operand,   &Session::set_value,       &Session::set_scales,
        &Session::set_subgraph, &Session::add_operation, &Session::identify,        &Session::finish,
        &Session::compile,      &Session::new_execution, &Session::set_input,       &Session::set_output,
        &Session::compute,      &Session::configure,     &Session::describe_memory, &Session::free_handle};
    while (!script_.empty()) (this->*kCalls[byte() % kCalls.size()])();
  }

 private:
  template <class T>
  T read() {
    T value{};
    const size_t size = std::min(sizeof value, script_.size());
    std::copy_n(script_.begin(), size, reinterpret_cast<uint8_t*>(&value));
    script_ = script_.subspan(size);
    return value;
  }
  uint8_t byte() { return read<uint8_t>(); }

  std::vector<uint32_t> list() {
    std::vector<uint32_t> items(byte() % 64);
    for (uint32_t& item : items) item = byte();
    return items;
  }

  std::vector<uint32_t> dims() {
    constexpr std::array<uint32_t, 4> kHuge{65'536, 1 << 29, INT32_MAX, UINT32_MAX};
    std::vector<uint32_t> values = list();
    for (uint32_t& dim : values) {
      if (dim == swaps_[0]) dim = swaps_[1];
      if (UINT8_MAX - dim < kHuge.size()) dim = kHuge[UINT8_MAX - dim];
    }
    return values;
  }

  // Exactly `size` bytes, so that the sanitizer sees a step past them, repeating a pattern from the script.
  std::span<uint8_t> contents(size_t size, size_t misalignment) {
    std::vector<uint8_t> pattern(byte());
    for (uint8_t& value : pattern) value = byte();
    const auto buffer = std::span(buffers_.emplace_back(size + misalignment)).subspan(misalignment);
    for (size_t i = 0; i < size && !pattern.empty(); ++i) buffer[i] = pattern[i % pattern.size()];
    return buffer;
  }

  static Handle<ANeuralNetworksMemory> share(std::span<const uint8_t> bytes, size_t offset) {
    const int fd = memfd_create("fuzz", 0);
    expect(pwrite(fd, bytes.data(), bytes.size(), static_cast<off_t>(offset)) == std::ssize(bytes));
    auto memory = make(ANeuralNetworksMemory_free, ANeuralNetworksMemory_createFromFd, bytes.size(),
                       PROT_READ | PROT_WRITE, fd, offset);
    close(fd);
    return memory;
  }

  // Passes bytes in the way that the script chooses.
  void pass(size_t size, const auto& by_pointer, const auto& by_memory) {
    enum Way : uint8_t { kPointer, kOmitted, kMisaligned, kShared, kDescribed, kWrongLength, kWays };
    const auto way = static_cast<Way>(byte() % kWays);
    const std::span<uint8_t> bytes = contents(way == kWrongLength ? size / 2 + 3 : size, way == kMisaligned ? 1 : 0);
    succeeded(way == kOmitted     ? by_pointer(nullptr, 0)
              : way == kShared    ? by_memory(share(bytes, size % 3).get(), size)
              : way == kDescribed ? by_memory(described_.get(), 0)
                                  : by_pointer(bytes.data(), bytes.size()));
  }

  Model& model() { return models_.back(); }

  void new_model() { models_.emplace_back(); }

  void add_operand() {
    const uint8_t code = byte();
    Type type{.fields = {.type = code == swaps_[2] ? swaps_[3] : code,
                         .dimensionCount = 0,
                         .dimensions = nullptr,
                         .scale = read<float>(),
                         .zeroPoint = read<int32_t>()},
              .dims = dims()};
    if (succeeded(ANeuralNetworksModel_addOperand(model().handle.get(), type.get()))) model().operands.push_back(type);
  }

  void set_value() {
    ANeuralNetworksModel* handle = model().handle.get();
    const uint8_t index = byte();
    pass(
        model().type(index).bytes(),
        [&](const void* data, size_t size) { return ANeuralNetworksModel_setOperandValue(handle, index, data, size); },
        [&](const ANeuralNetworksMemory* memory, size_t size) {
          return ANeuralNetworksModel_setOperandValueFromMemory(handle, index, memory, 0, size);
        });
  }

  void set_scales() {
    const uint8_t index = byte();
    const uint8_t axis = byte();
    const Type type = model().type(index);
    const uint32_t count = axis < type.dims.size() ? std::min<uint32_t>(type.dims[axis], UINT8_MAX) : 1;
    const auto* scales = reinterpret_cast<const float*>(contents(count * sizeof(float), 0).data());
    const ANeuralNetworksSymmPerChannelQuantParams params{axis, count, scales};
    succeeded(ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(model().handle.get(), index, &params));
  }

  void set_subgraph() {
    const uint8_t index = byte();
    succeeded(ANeuralNetworksModel_setOperandValueFromModel(model().handle.get(), index,
                                                            models_[byte() % models_.size()].handle.get()));
  }

  void add_operation() {
    const uint8_t code = byte();
    const auto inputs = list();
    const auto outputs = list();
    model().operations += succeeded(ANeuralNetworksModel_addOperation(model().handle.get(), code, inputs.size(),
                                                                      inputs.data(), outputs.size(), outputs.data()));
  }

  void identify() {
    const auto& inputs = model().inputs = list();
    const auto outputs = list();
    succeeded(ANeuralNetworksModel_identifyInputsAndOutputs(model().handle.get(), inputs.size(), inputs.data(),
                                                            outputs.size(), outputs.data()));
  }

  void finish() {
    succeeded(ANeuralNetworksModel_relaxComputationFloat32toFloat16(model().handle.get(), byte() % 2 == 1));
    succeeded(ANeuralNetworksModel_finish(model().handle.get()));
  }

  void compile() {
    ANeuralNetworksModel* handle = model().handle.get();
    ANeuralNetworksDevice* device = nullptr;
    const bool chosen = succeeded(ANeuralNetworks_getDevice(byte() % 3, &device));
    std::vector<uint8_t> flags(model().operations);
    const bool supported = succeeded(ANeuralNetworksModel_getSupportedOperationsForDevices(
                               handle, &device, 1, reinterpret_cast<bool*>(flags.data()))) &&
                           std::count(flags.begin(), flags.end(), 0) == 0;
    compilation_ =
        chosen ? make(ANeuralNetworksCompilation_free, ANeuralNetworksCompilation_createForDevices, handle, &device, 1)
               : make(ANeuralNetworksCompilation_free, ANeuralNetworksCompilation_create, handle);
    const int result = ANeuralNetworksCompilation_finish(compilation_.get());
    expect(succeeded(result) || !supported || result == ANEURALNETWORKS_OUT_OF_MEMORY);
  }

  void new_execution() {
    execution_ = make(ANeuralNetworksExecution_free, ANeuralNetworksExecution_create, compilation_.get());
    succeeded(ANeuralNetworksExecution_setLoopTimeout(execution_.get(), kLoopTimeout));
  }

  void set_input() {
    const uint8_t index = byte();
    Type type = model().type(index < model().inputs.size() ? model().inputs[index] : SIZE_MAX);
    const std::vector<uint32_t> given = dims();
    if (!given.empty()) type.dims = given;
    pass(
        type.bytes(),
        [&](const void* data, size_t size) {
          return ANeuralNetworksExecution_setInput(execution_.get(), index, type.get(), data, size);
        },
        [&](const ANeuralNetworksMemory* memory, size_t size) {
          return ANeuralNetworksExecution_setInputFromMemory(execution_.get(), index, type.get(), memory, 0, size);
        });
  }

  void set_output() {
    const uint8_t index = byte();
    pass(
        read<uint16_t>() % kLongestBuffer,
        [&](void* data, size_t size) {
          return ANeuralNetworksExecution_setOutput(execution_.get(), index, nullptr, data, size);
        },
        [&](const ANeuralNetworksMemory* memory, size_t size) {
          return ANeuralNetworksExecution_setOutputFromMemory(execution_.get(), index, nullptr, memory, 0, size);
        });
  }

  void compute() {
    ANeuralNetworksExecution* execution = execution_.get();
    switch (byte() % 4) {
      case 0: succeeded(ANeuralNetworksExecution_compute(execution)); break;
      case 1:
        succeeded(ANeuralNetworksExecution_burstCompute(
            execution, make(ANeuralNetworksBurst_free, ANeuralNetworksBurst_create, compilation_.get()).get()));
        break;
      case 2:
        succeeded(ANeuralNetworksEvent_wait(
            make(ANeuralNetworksEvent_free, ANeuralNetworksExecution_startCompute, execution).get()));
        break;
      default:
        make(ANeuralNetworksEvent_free, ANeuralNetworksExecution_startComputeWithDependencies, execution, nullptr, 0,
             0);
    }
    uint32_t rank = 0;
    for (int32_t index = 0; succeeded(ANeuralNetworksExecution_getOutputOperandRank(execution, index, &rank));
         ++index) {
      succeeded(
          ANeuralNetworksExecution_getOutputOperandDimensions(execution, index, std::vector<uint32_t>(rank).data()));
    }
    uint64_t duration = 0;
    succeeded(ANeuralNetworksExecution_getDuration(execution, ANEURALNETWORKS_DURATION_IN_DRIVER, &duration));
  }

  void configure() {
    const uint8_t flags = byte();
    succeeded(ANeuralNetworksExecution_enableInputAndOutputPadding(execution_.get(), (flags & 1) != 0));
    succeeded(ANeuralNetworksExecution_setReusable(execution_.get(), (flags & 2) != 0));
    succeeded(ANeuralNetworksExecution_setMeasureTiming(execution_.get(), (flags & 4) != 0));
    succeeded(ANeuralNetworksExecution_setTimeout(execution_.get(), (flags & 8) != 0 ? UINT64_MAX : 0));
  }

  void describe_memory() {
    const auto desc = make(ANeuralNetworksMemoryDesc_free, ANeuralNetworksMemoryDesc_create);
    const std::vector<uint32_t> shape = dims();
    succeeded(ANeuralNetworksMemoryDesc_setDimensions(desc.get(), shape.size(), shape.data()));
    succeeded(ANeuralNetworksMemoryDesc_addInputRole(desc.get(), compilation_.get(), byte(), 1));
    succeeded(ANeuralNetworksMemoryDesc_addOutputRole(desc.get(), compilation_.get(), byte(), 1));
    succeeded(ANeuralNetworksMemoryDesc_finish(desc.get()));
    const auto source = described_ ? described_ : share(contents(byte(), 0), 0);
    described_ = make(ANeuralNetworksMemory_free, ANeuralNetworksMemory_createFromDesc, desc.get());
    succeeded(ANeuralNetworksMemory_copy(source.get(), described_.get()));
  }

  void free_handle() {
    switch (const uint8_t which = byte()) {
      case 0: compilation_.reset(); break;
      case 1: execution_.reset(); break;
      case 2: described_.reset(); break;
      default: models_[which % models_.size()].handle.reset();
    }
  }

  std::span<const uint8_t> script_;
  std::array<uint8_t, 4> swaps_;
  std::list<std::vector<uint8_t>> buffers_;
  std::vector<Model> models_{1};
  Handle<ANeuralNetworksCompilation> compilation_;
  Handle<ANeuralNetworksExecution> execution_;
  Handle<ANeuralNetworksMemory> described_;
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// A valid model may ask for gigabytes and minutes. The library maps its large buffers, so refusing those bounds the
// work, and tries the way out of a failed allocation too.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved
void* mmap(void* address, size_t length, int protection, int flags, int fd, off_t offset) noexcept {
  if ((flags & MAP_ANONYMOUS) != 0) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(syscall(SYS_mmap, address, length, protection, flags, fd, offset));
}

int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) { return setenv("NNSHIM_LOG_LEVEL", "off", /*replace=*/0); }

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Session({data, size}).play();
  return 0;
}

}  // extern "C"
#pragma GCC visibility pop
