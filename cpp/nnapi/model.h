// An NNAPI model: operands, and operations that name them by index. Every front end builds one of these.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "nnapi/operand.h"

namespace nnshim::nnapi {

enum class Dialect : uint8_t {
  kNnapi,     // refuses whatever NNAPI refuses
  kExtended,  // also takes the operations, types and ranks that only nnshim runs
  // As kExtended, for a model that was read from a file, with the meaning that such files have:
  //   - The shapes of computed operands are hints, and a result with no axes left has rank 0.
  //   - A CAST between integers keeps the low bits, and dividing an integer by zero fails the run.
  //   - The constants never change, so a compilation may keep them without a copy.
  kImported,
};
constexpr auto names(Dialect /*tag*/) { return std::array{"nnapi", "extended", "imported"}; }

struct Operation {
  OperationCode code = OperationCode::kAdd;
  std::vector<uint32_t> inputs;
  std::vector<uint32_t> outputs;
  std::string name = {};
};

inline bool is_control_flow(const Operation& operation) {
  return operation.code == OperationCode::kIf || operation.code == OperationCode::kWhile;
}

std::string to_string(OperationCode code);  // "CONV_2D"
// "operation 3 (CONV_2D)", with its name if it has one.
std::string describe(const Operation& operation, size_t index);

// Each call checks its arguments and throws without changing the model. After finish() the model is immutable.
class Model {
 public:
  explicit Model(Dialect dialect = Dialect::kNnapi) : dialect_(dialect) {}

  uint32_t add_operand(OperandType type, std::string name = {});
  void set_channel_scales(uint32_t operand, ChannelScales scales);
  void set_constant(uint32_t operand, const Bytes& value);
  void set_omitted(uint32_t operand);
  void set_subgraph(uint32_t operand, std::shared_ptr<const Model> subgraph);
  uint32_t add_operation(Operation operation);
  void identify(std::vector<uint32_t> inputs, std::vector<uint32_t> outputs);
  void relax(bool relaxed);
  void finish();

  // A copy that does not depend on the memory that the constants came from. Subgraphs are still shared.
  Model with_own_constants() const;
  // A copy in which each input that has an entry other than null is that constant instead.
  Model with_constant_inputs(std::span<const Operand* const> constants) const;

  // Whether an operand may turn out to have this shape.
  bool admits(uint32_t operand, const Shape& shape) const {
    const Operand& declared = operands_[operand];
    return declared.type.admits(shape) || (dialect_ == Dialect::kImported && declared.lifetime != Lifetime::kInput);
  }

  Dialect dialect() const { return dialect_; }
  bool finished() const { return finished_; }
  bool relaxed() const { return relaxed_; }
  const std::vector<Operand>& operands() const { return operands_; }
  // In the order in which they were added.
  const std::vector<Operation>& operations() const { return operations_; }
  // Indices into operations(), in an order in which they can run. Set by finish().
  const std::vector<uint32_t>& run_order() const { return run_order_; }
  const std::vector<uint32_t>& inputs() const { return inputs_; }
  const std::vector<uint32_t>& outputs() const { return outputs_; }
  // The lowest feature level that allows every operation, those of subgraphs too; none if none does. Set by finish().
  std::optional<int> feature_level() const { return feature_level_; }

 private:
  void require_unfinished() const;
  Operand& operand_at(uint32_t index);

  Dialect dialect_;
  bool finished_ = false;
  bool relaxed_ = false;
  int depth_ = 0;  // of the subgraphs nested within
  std::optional<int> feature_level_;
  std::vector<Operand> operands_;
  std::vector<Operation> operations_;
  std::vector<uint32_t> run_order_;
  std::vector<uint32_t> inputs_;
  std::vector<uint32_t> outputs_;
};

std::string describe_operation(const Model& model, uint32_t index);

}  // namespace nnshim::nnapi
