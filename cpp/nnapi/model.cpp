#include "nnapi/model.h"

#include <utility>

#include "base/error.h"
#include "nnapi/run_order.h"
#include "nnapi/signatures.h"
#include "nnapi/validation.h"

namespace nnshim::nnapi {
namespace {

void validate_type(const OperandType& type, Dialect dialect) {
  type.validate();
  if (dialect != Dialect::kNnapi) return;
  // Files have 16-bit tensors with a zero point, and NNAPI's nearest type has none.
  require(type.code != OperandCode::kTensorQuant16Symm || type.zero_point == 0, type.code,
          " must have zero point 0, not ", type.zero_point);
  require(feature_level(type.code).has_value(), "there is no operand type ", static_cast<int32_t>(type.code));
  require(type.is_scalar() || !type.shape || type.shape->rank() > 0, "NNAPI has no tensors of rank 0");
}

void validate_complete(const Operand& operand) {
  const OperandType& type = operand.type;
  require(type.code != OperandCode::kTensorQuant8SymmPerChannel || type.channels, "its channel scales are not set");
  require((type.code == OperandCode::kModel) == (operand.lifetime == Lifetime::kSubgraph),
          "a MODEL operand, and no other, must refer to a model");
}

void require_lifetime(const std::vector<Operand>& operands, const std::vector<uint32_t>& indices, Lifetime lifetime) {
  for (const uint32_t index : indices) {
    require(operands[index].lifetime == lifetime, "operand ", index,
            " is an input or output of the model, so it cannot be given a value");
  }
}

}  // namespace

std::string to_string(OperationCode code) {
  const Signature* signature = find_signature(code);
  return signature != nullptr ? str(signature->name) : str("operation type ", static_cast<int32_t>(code));
}

void Model::require_unfinished() const {
  if (finished_) fail(ErrorKind::kState, "the model is already finished");
}

Operand& Model::operand_at(uint32_t index) {
  require_unfinished();
  require(index < operands_.size(), "there is no operand ", index, " among the model's ", operands_.size());
  return operands_[index];
}

uint32_t Model::add_operand(OperandType type, std::string name) {
  require_unfinished();
  if (operands_.size() == kMaxOperands) fail(ErrorKind::kLimit, "a model may have at most ", kMaxOperands, " operands");
  with_context([&] { return str("operand ", operands_.size()); }, [&] { validate_type(type, dialect_); });
  if (type.is_scalar()) type.shape = Shape{};
  operands_.push_back({.type = std::move(type), .name = std::move(name)});
  return operands_.size() - 1;
}

void Model::set_channel_scales(uint32_t operand, ChannelScales scales) {
  OperandType type = operand_at(operand).type;
  type.channels = std::make_shared<const ChannelScales>(std::move(scales));
  with_context([&] { return str("operand ", operand); }, [&] { type.validate(); });
  operands_[operand].type = std::move(type);
}

void Model::set_constant(uint32_t operand, const Bytes& value) {
  Operand& target = operand_at(operand);
  const OperandType& type = target.type;
  require(type.is_static(), "operand ", operand, " (", type, ") cannot be a constant: its shape is not fully known");
  const TensorType tensor{type.element(), *type.shape};
  require(value.size() == tensor.bytes(), "operand ", operand, " (", type, ") takes ", tensor.bytes(), " bytes, not ",
          value.size());
  target.value = value.aligned_to(size_of(tensor.dtype));
  target.lifetime = Lifetime::kConstant;
}

void Model::set_omitted(uint32_t operand) {
  Operand& target = operand_at(operand);
  target.value = {};
  target.lifetime = Lifetime::kOmitted;
}

void Model::set_subgraph(uint32_t operand, std::shared_ptr<const Model> subgraph) {
  require_unfinished();
  if (!subgraph || !subgraph->finished())
    fail(ErrorKind::kState, "a model must be finished before another refers to it");
  Operand& target = operand_at(operand);
  require(target.type.code == OperandCode::kModel, "operand ", operand, " is ", target.type, ", not MODEL");
  require(dialect_ != Dialect::kNnapi || subgraph->dialect() == Dialect::kNnapi,
          "an NNAPI model cannot refer to an extended one");
  if (subgraph->depth_ == kMaxSubgraphDepth) {
    fail(ErrorKind::kLimit, "subgraphs may be nested at most ", kMaxSubgraphDepth, " deep");
  }
  depth_ = std::max(depth_, subgraph->depth_ + 1);
  target.subgraph = std::move(subgraph);
  target.lifetime = Lifetime::kSubgraph;
}

uint32_t Model::add_operation(Operation operation) {
  require_unfinished();
  if (operations_.size() == kMaxOperations) {
    fail(ErrorKind::kLimit, "a model may have at most ", kMaxOperations, " operations");
  }
  with_context([&] { return describe(operation, operations_.size()); },
               [&] { enforce(operands_, operation, dialect_, Phase::kBuilding); });
  operations_.push_back(std::move(operation));
  return operations_.size() - 1;
}

void Model::identify(std::vector<uint32_t> inputs, std::vector<uint32_t> outputs) {
  require_unfinished();
  require(inputs_.empty() && outputs_.empty(), "the model's inputs and outputs are already identified");
  std::vector<bool> listed(operands_.size());
  for (const std::vector<uint32_t>* list : {&inputs, &outputs}) {
    for (const uint32_t index : *list) {
      require(operand_at(index).lifetime == Lifetime::kTemporary, "operand ", index,
              " has been given a value, so it cannot be an input or output of the model");
      require(!listed[index], "operand ", index, " is listed twice among the model's inputs and outputs");
      listed[index] = true;
    }
  }
  for (const uint32_t index : inputs) operands_[index].lifetime = Lifetime::kInput;
  for (const uint32_t index : outputs) operands_[index].lifetime = Lifetime::kOutput;
  inputs_ = std::move(inputs);
  outputs_ = std::move(outputs);
}

void Model::relax(bool relaxed) {
  require_unfinished();
  relaxed_ = relaxed;
}

void Model::finish() {
  for (const Operand& operand : operands_) {
    require(operand.lifetime == Lifetime::kConstant || !operand.type.element().is_packed(), operand.type,
            " must be a constant");
  }
  require_unfinished();
  require(!operations_.empty(), "the model has no operations");
  require_lifetime(operands_, inputs_, Lifetime::kInput);
  require_lifetime(operands_, outputs_, Lifetime::kOutput);
  for (size_t index = 0; index < operands_.size(); ++index) {
    with_context([&] { return str("operand ", index); }, [&] { validate_complete(operands_[index]); });
  }
  // Operands may have gained channel scales, or been pointed at other subgraphs, since their operations were added.
  std::optional<int> level = 1;
  for (size_t index = 0; index < operations_.size(); ++index) {
    const Operation& operation = operations_[index];
    level =
        higher_level(level, with_context([&] { return describe(operation, index); },
                                         [&] { return enforce(operands_, operation, dialect_, Phase::kBuilding); }));
  }
  run_order_ = find_run_order(*this);
  feature_level_ = level;
  finished_ = true;
}

std::string describe(const Operation& operation, size_t index) {
  if (operation.name.empty()) return str("operation ", index, " (", operation.code, ")");
  return str("operation ", index, " (", operation.code, " '", operation.name, "')");
}

std::string describe_operation(const Model& model, uint32_t index) {
  return describe(model.operations()[index], index);
}

}  // namespace nnshim::nnapi
