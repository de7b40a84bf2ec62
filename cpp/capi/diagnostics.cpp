#include "capi/diagnostics.h"

#include <unistd.h>

#include <atomic>
#include <bit>
#include <ctime>
#include <mutex>
#include <span>
#include <unordered_map>

namespace nnshim::capi {
namespace {

struct Listener {
  CompilationCallback on_compilation = nullptr;
  ExecutionCallback on_execution = nullptr;
  void* context = nullptr;
};

std::mutex listener_mutex;
Listener listener;
std::atomic<bool> listening = false;  // spares an execution the lock

Listener current_listener() {
  if (!listening) return {};
  const std::lock_guard lock(listener_mutex);
  return listener;
}

// Numbers each model once, so that a subgraph which many operations share is not walked again.
class ArchitectureHash {
 public:
  explicit ArchitectureHash(const nnapi::Model& model) { add(model); }

  std::array<uint8_t, 32> bytes() const { return std::bit_cast<std::array<uint8_t, 32>>(lanes_); }

 private:
  void add(const nnapi::Model& model) {
    const auto [entry, is_new] = numbers_.emplace(&model, numbers_.size());
    mix(entry->second);
    if (!is_new) return;
    for (const nnapi::Operand& operand : model.operands()) {
      mix(static_cast<uint64_t>(operand.type.code));
      mix(static_cast<uint64_t>(operand.lifetime));
      mix(std::bit_cast<uint32_t>(operand.type.scale));
      mix(operand.type.zero_point);
      mix_list(operand.type.shape.value_or(Shape{}));
      if (operand.subgraph) add(*operand.subgraph);
    }
    for (const nnapi::Operation& operation : model.operations()) {
      mix(static_cast<uint64_t>(operation.code));
      mix_list(operation.inputs);
      mix_list(operation.outputs);
    }
    mix_list(model.inputs());
    mix_list(model.outputs());
  }

  void mix_list(const auto& values) {
    mix(values.end() - values.begin());
    for (const auto value : values) mix(value);
  }

  void mix(uint64_t value) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    for (uint64_t& lane : lanes_) lane = std::rotl((lane ^ value) * kGoldenRatio, 29);
  }

  std::array<uint64_t, 4> lanes_{1, 2, 3, 4};
  std::unordered_map<const nnapi::Model*, size_t> numbers_;
};

DataClass data_class(const nnapi::OperandType& type) {
  if (type.is_scalar()) return DataClass::kOther;
  const DType dtype = type.element().dtype;
  if (is_float(dtype)) return dtype == DType::kFloat32 ? DataClass::kFloat32 : DataClass::kFloat16;
  return is_quantized(dtype) ? DataClass::kQuantized : DataClass::kOther;
}

// Scalars and indices do not make a model of floats a mixed one.
DataClass data_class(const nnapi::Model& model, std::span<const uint32_t> operands) {
  DataClass all = DataClass::kUnknown;
  for (const uint32_t operand : operands) {
    const DataClass one = data_class(model.operands()[operand].type);
    if (all == DataClass::kUnknown || all == DataClass::kOther) {
      all = one;
    } else if (one != DataClass::kOther && one != all) {
      all = DataClass::kMixed;
    }
  }
  return all;
}

}  // namespace

Subject describe_subject(const nnapi::Model& model, std::string devices) {
  static const auto session = static_cast<int32_t>((std::time(nullptr) ^ (int64_t{getpid()} << 12)) & INT32_MAX);
  Subject subject{.session = session,
                  .architecture = ArchitectureHash(model).bytes(),
                  .devices = std::move(devices),
                  .inputs = data_class(model, model.inputs()),
                  .outputs = data_class(model, model.outputs())};
  for (const nnapi::Operand& operand : model.operands()) {
    subject.control_flow |= operand.lifetime == nnapi::Lifetime::kSubgraph;
    subject.dynamic_tensors |= operand.lifetime == nnapi::Lifetime::kTemporary && !operand.type.is_static();
  }
  return subject;
}

bool anyone_listens() { return listening; }

void publish(const CompilationReport& report) {
  if (const Listener to = current_listener(); to.on_compilation != nullptr) to.on_compilation(to.context, &report);
}

void publish(const ExecutionReport& report) {
  if (const Listener to = current_listener(); to.on_execution != nullptr) to.on_execution(to.context, &report);
}

}  // namespace nnshim::capi

using namespace nnshim::capi;

void SL_ANeuralNetworksDiagnostic_registerCallbacks(CompilationCallback on_compilation, ExecutionCallback on_execution,
                                                    void* context) {
  const std::lock_guard lock(listener_mutex);
  listener = {on_compilation, on_execution, context};
  listening = on_compilation != nullptr || on_execution != nullptr;
}

#define NNSHIM_DEFINE_GETTER(Kind, Result, name, member) \
  Result SL_ANeuralNetworksDiagnostic##Kind##Info_##name(const Kind##Report* report) { return report->member; }
NNSHIM_FOR_EACH_GETTER(NNSHIM_DEFINE_GETTER)
