#include "capi/model.h"

#include <vector>

#include "capi/client.h"
#include "capi/device.h"
#include "capi/guard.h"
#include "capi/memory.h"
#include "capi/operand_type.h"
#include "capi/trace.h"
#include "runtime/survey.h"

using namespace nnshim;
using namespace nnshim::capi;

namespace {

const nnapi::OperandType& type_of(const nnapi::Model& model, int32_t index) {
  require(index >= 0 && index < std::ssize(model.operands()), "there is no operand ", index, "; the model has ",
          model.operands().size());
  return model.operands()[index].type;
}

// Comes before any copying, so that a wrong length is never read.
void check_value_length(const nnapi::Model& model, int32_t index, size_t length) {
  const nnapi::OperandType& type = type_of(model, index);
  require(type.code != nnapi::OperandCode::kModel && type.is_static(), "operand ", index, " is ", type,
          ", which cannot be a constant");
  require(length == byte_size(type), "operand ", index, " is ", type, ", which takes ", byte_size(type), " bytes, not ",
          length);
}

// A client can rewrite shared memory at any time. That may spoil a result, but must not change a shape, an axis or an
// index once it is checked, so only large runs of real numbers are left in place.
bool is_weights(const nnapi::OperandType& type, size_t length) {
  const DType dtype = type.element().dtype;
  return length > ANEURALNETWORKS_MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES && (is_float(dtype) || is_quantized(dtype));
}

// The operand lists of an operation or of a model.
struct Ends {
  std::vector<uint32_t> inputs;
  std::vector<uint32_t> outputs;
};

Ends read_ends(uint32_t input_count, const uint32_t* inputs, uint32_t output_count, const uint32_t* outputs) {
  need(inputs, "inputs");
  need(outputs, "outputs");
  require(input_count <= kMaxOperands && output_count <= kMaxOperands, "a list is past the limit of ", kMaxOperands,
          " operands");
  return {{inputs, inputs + input_count}, {outputs, outputs + output_count}};
}

// Logs why an operation is refused, or why it misses the preferred backend.
void explain(const nnapi::Model& model, uint32_t operation, const Support& support) {
  const bool runs = support.backend != nullptr;
  for (const Refusal& refusal : support.refusals) {
    log(runs ? LogLevel::kDebug : LogLevel::kWarning, describe_operation(model, operation),
        runs ? " falls back: " : " is not supported: ", refusal.by, ": ", refusal.reason);
  }
}

}  // namespace

nnapi::Model& ANeuralNetworksModel::editable() {
  require_state(!closed_, model_->finished() ? "the model is finished" : "the model failed to finish");
  return *model_;
}

std::shared_ptr<const nnapi::Model> ANeuralNetworksModel::finished() const {
  require_state(model_->finished(), "the model is not finished");
  return model_;
}

void ANeuralNetworksModel::finish() {
  nnapi::Model& model = editable();
  closed_ = true;
  model.finish();
}

int ANeuralNetworksModel_create(ANeuralNetworksModel** model) {
  return create(model, [] { return ANeuralNetworksModel(); });
}

void ANeuralNetworksModel_free(ANeuralNetworksModel* model) { delete model; }

int ANeuralNetworksModel_addOperand(ANeuralNetworksModel* model, const ANeuralNetworksOperandType* type) {
  return guard([&] {
    need(type, "type");
    nnapi::Model& target = need(model, "model").editable();
    target.add_operand(read_type(*type));
  });
}

int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(ANeuralNetworksModel* model, int32_t index,
                                                             const ANeuralNetworksSymmPerChannelQuantParams* params) {
  return guard([&] {
    need(params, "params");
    nnapi::Model& target = need(model, "model").editable();
    const nnapi::OperandType& type = type_of(target, index);
    const uint32_t axis = params->channelDim;
    require(type.shape && axis < static_cast<uint32_t>(type.shape->rank()), "operand ", index, " is ", type,
            ", which has no axis ", axis);
    require((*type.shape)[static_cast<int>(axis)] == params->scaleCount, "operand ", index, " is ", type,
            ", which does not take ", params->scaleCount, " scales along axis ", axis);
    require_null_or_sized(params->scales, params->scaleCount, "the array of scales");
    target.set_channel_scales(index, {static_cast<int>(axis), {params->scales, params->scales + params->scaleCount}});
  });
}

int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel* model, int32_t index, const void* buffer,
                                         size_t length) {
  return guard([&] {
    need_array(buffer, length, "buffer");
    nnapi::Model& target = need(model, "model").editable();
    if (buffer == nullptr) return target.set_omitted(index);
    // An OEM scalar may have any length, and is never read.
    if (type_of(target, index).code == nnapi::OperandCode::kOemScalar) length = std::min<size_t>(length, 1);
    check_value_length(target, index, length);
    const MemoryBudget::Scope paid = Client::calling().pay();
    // NNAPI lets a large value be borrowed, but under Android's shim an execution can outlive the buffer.
    target.set_constant(index, Bytes::copy_of(buffer, length));
  });
}

int ANeuralNetworksModel_setOperandValueFromMemory(ANeuralNetworksModel* model, int32_t index,
                                                   const ANeuralNetworksMemory* memory, size_t offset, size_t length) {
  return guard([&] {
    const Memory& source = *need(memory, "memory").shared;
    nnapi::Model& target = need(model, "model").editable();
    check_value_length(target, index, length);
    const MemoryBudget::Scope paid = Client::calling().pay();
    const Bytes value = source.constant(offset, length);
    target.set_constant(index, is_weights(type_of(target, index), length) ? value : Bytes::copy_of(value));
  });
}

int ANeuralNetworksModel_setOperandValueFromModel(ANeuralNetworksModel* model, int32_t index,
                                                  const ANeuralNetworksModel* value) {
  return guard([&] {
    need(value, "value");
    nnapi::Model& target = need(model, "model").editable();
    target.set_subgraph(index, value->finished());
  });
}

int ANeuralNetworksModel_addOperation(ANeuralNetworksModel* model, ANeuralNetworksOperationType type,
                                      uint32_t input_count, const uint32_t* inputs, uint32_t output_count,
                                      const uint32_t* outputs) {
  return guard([&] {
    Ends ends = read_ends(input_count, inputs, output_count, outputs);
    nnapi::Model& target = need(model, "model").editable();
    require((type >= ANEURALNETWORKS_ADD && type <= ANEURALNETWORKS_REVERSE) || type == nnapi::kFirstOem,
            "NNAPI has no operation ", type);
    target.add_operation({static_cast<nnapi::OperationCode>(type), std::move(ends.inputs), std::move(ends.outputs)});
  });
}

int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel* model, uint32_t input_count,
                                                  const uint32_t* inputs, uint32_t output_count,
                                                  const uint32_t* outputs) {
  return guard([&] {
    Ends ends = read_ends(input_count, inputs, output_count, outputs);
    need(model, "model").editable().identify(std::move(ends.inputs), std::move(ends.outputs));
  });
}

int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel* model, bool allow) {
  return guard([&] { need(model, "model").editable().relax(allow); });
}

int ANeuralNetworksModel_finish(ANeuralNetworksModel* model) {
  return guard([&] { need(model, "model").finish(); });
}

int ANeuralNetworksModel_getSupportedOperationsForDevices(const ANeuralNetworksModel* model,
                                                          const ANeuralNetworksDevice* const* devices,
                                                          uint32_t device_count, bool* supported) {
  return guard([&] {
    need(model, "model");
    need(supported, "supported");
    const DeviceSet set = DeviceSet::of(devices, device_count);
    const nnapi::Model& subject = *model->finished();
    const DriverOptions options = read_driver_options();
    const Trace trace(options.trace_file);
    const Trace::Slice slice(trace, "nnshim support query");
    const MemoryBudget::Scope paid = Client::calling().pay();
    const Survey found = survey(subject, {.backends = set.backends(options)});
    for (uint32_t i = 0; i < found.operations.size(); ++i) {
      const bool barred = set.bars(subject, i, options);
      if (barred) log(LogLevel::kWarning, describe_operation(subject, i), " is forced unsupported");
      explain(subject, i, found.operations[i]);
      supported[i] = found.operations[i].backend != nullptr && !barred;
    }
  });
}
