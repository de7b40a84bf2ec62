// Turns a Model's operations into layers, one at a time.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "convert/stage.h"
#include "nnapi/model.h"

namespace nnshim {

class Converter {
 public:
  // `slots` has an entry for each operand.
  Converter(const nnapi::Model& model, std::span<const Slot> slots, Folder& folder);

  // Returns false, having added nothing that counts, if the operation has to wait for a later stage.
  // Throws, naming the operation, if its values or shapes are wrong.
  bool convert(uint32_t operation);

  // Converts from position `begin` of the run order for as long as it can, and returns the position that it stopped at.
  size_t convert_from(size_t begin);
  // Why the last operation that did not convert has to wait.
  const std::string& obstacle() const { return obstacle_; }

  // Carries on past an operation that did not convert, by taking its outputs as inputs where their shapes are declared.
  void skip(uint32_t operation);

  // Makes an operand one of the graph's inputs even if no operation reads it.
  void declare_input(uint32_t operand) { value_of(operand); }

  // Ends the stage. `outputs` are the operands that are needed afterwards.
  Stage finish(std::span<const uint32_t> outputs);

  const Graph& graph() const { return stage_.graph; }
  // Null if the operand's shape is not known in this stage.
  const TensorType* type_of(uint32_t operand) const;
  // The operand's value, if this stage has folded it.
  std::optional<Tensor> folded(uint32_t operand);
  bool has(uint32_t operand) const { return converted_.contains(operand); }

 private:
  friend class OperationReader;
  // Unwinds a conversion that needs what only a later stage will have.
  struct NotYet {
    uint32_t operand;
    const char* what;
  };
  struct Converted {
    ValueId value = kNone;
    ValueId row_count = kNone;
  };

  bool is_omitted(uint32_t operand);
  ValueId value_of(uint32_t operand);
  Tensor contents_of(uint32_t operand);
  ValueId import(uint32_t operand);
  ValueId add_input(uint32_t operand, const Shape& shape);
  const Slot& rely_on_shape(uint32_t operand);

  const nnapi::Model& model_;
  std::span<const Slot> slots_;
  Folder& folder_;
  Stage stage_;
  std::unordered_map<uint32_t, Converted> converted_;
  std::unordered_map<uint32_t, Slot> assumed_;
  std::string obstacle_;
  // Of the operation being converted. They count only if it does convert.
  std::vector<std::pair<uint32_t, Bytes>> values_read_;
  bool guessed_presence_ = false;
};

// What is known before any execution: of an operand, and of each operand of a finished model. `expected_shapes` is
// empty, or has a shape for each input.
Slot declared_slot(const nnapi::OperandType& type);
std::vector<Slot> declared_slots(const nnapi::Model& model, std::span<const Shape> expected_shapes);

}  // namespace nnshim
