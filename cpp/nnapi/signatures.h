// The table of signatures: what each operation takes and gives, and the feature level at which each form appeared.
// Validation, the Python builder and the support matrix are all derived from it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "nnapi/code_set.h"
#include "nnapi/validation.h"

namespace nnshim::nnapi {

enum class Kind : uint8_t {
  kTensor,
  kIntegers,    // a tensor of sizes or axes, which is usually a constant
  kInteger,     // the rest are scalars
  kReal,        // FLOAT16 or FLOAT32, as a rule to match the data
  kFlag,        // BOOL, or INT32 in the oldest operations
  kActivation,  // 0 none, 1 ReLU, 2 ReLU1, 3 ReLU6; in a recurrent cell also 4 tanh, 6 sigmoid
  kPadding,     // 1 same, 2 valid
  kSubgraph,
};
constexpr auto names(Kind /*tag*/) {
  return std::array{"tensor", "integers", "integer", "real", "flag", "activation", "padding", "subgraph"};
}

enum class Presence : uint8_t {
  kRequired,
  kOmittable,  // it has a place in the list, but may be given no value
  kRepeated,   // one or more; a list has at most one such parameter
};
constexpr auto names(Presence /*tag*/) { return std::array{"required", "omittable", "repeated"}; }

// What the scale and zero point of a quantized operand must be.
enum class Quantization : uint8_t {
  kFree,
  kAsData,
  kZeroToOne,      // scale 1/256
  kMinusOneToOne,  // scale 1/128
  kEighths,        // scale 1/8, zero point 0: the coordinates of boxes
  kBias,           // the scale of input 0 times that of input 1
};
constexpr auto names(Quantization /*tag*/) {
  return std::array{"free", "as_data", "zero_to_one", "minus_one_to_one", "eighths", "bias"};
}

// The types that an operand may have.
struct Choice {
  OperandCode usual = OperandCode::kTensorFloat32;
  CodeSet others = {};
  CodeSet beyond_nnapi = {};
};

// One place in an operation's list of inputs or outputs.
struct Parameter {
  std::string_view name;  // a Python identifier, unique among the form's inputs
  Kind kind = Kind::kTensor;
  Presence presence = Presence::kRequired;
  // The list may stop just before this parameter. The shortest list that says the same needs the lowest level.
  bool may_stop_before = false;
  // For a scalar: what a builder passes unless told otherwise, and what stopping before it means.
  std::optional<float> default_value = std::nullopt;
  // Its type decides the other operands'. A form has at most one such parameter, which may be an output.
  bool is_data = false;

  Choice (*choice)(OperandCode data) = nullptr;
  Quantization quantization = Quantization::kFree;
  Phase quantization_phase = Phase::kCompiling;
  std::optional<int> channel_axis = std::nullopt;  // along which a per-channel filter has its scales
  int lowest_rank = 0;                             // in NNAPI, where shape [1] stands in for rank 0
  int highest_rank = kMaxRank;
  Phase rank_phase = Phase::kBuilding;
  bool needed_by_nnapi = false;  // only nnshim lets it be omitted
  std::optional<int> level = 1;  // from which the list may go on to this parameter; none if it is beyond NNAPI
  bool breaks_ties = false;      // it chooses among equally good results, so Android can do without it

  // The type that it has when the data has type `data`, or the likeliest if there is a choice.
  OperandCode usual_code(OperandCode data) const { return choice(data).usual; }
};

// The element type, with its scale and zero point, of a quantized operand of type `code`. Where the parameter leaves
// them free, they are the data's.
ElementType required_element(const Parameter& parameter, OperandCode code, const OperandType& data);

struct Form {
  std::string_view name;  // "explicit padding"; empty if the operation has no other form
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
};

// A type of data that an operation takes.
struct DataType {
  OperandCode code = OperandCode::kTensorFloat32;
  std::optional<int> level;  // the feature level that first allowed it; none if it is beyond NNAPI
};

class Judge;

struct Signature {
  OperationCode code = OperationCode::kAdd;
  std::string_view name;     // "CONV_2D"
  std::optional<int> level;  // the feature level that introduced it; none if it is beyond NNAPI
  std::vector<DataType> types;
  std::vector<Form> forms;
  void (*rule)(Judge&) = nullptr;  // checks what ties one operand to another
};

// In the order of their codes, without the last: OEM_OPERATION, which is of no use to a builder or a report.
std::span<const Signature> signatures();

// Null if there is no such operation.
const Signature* find_signature(OperationCode code);

}  // namespace nnshim::nnapi
