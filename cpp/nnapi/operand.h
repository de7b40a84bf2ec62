#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "base/tensor_type.h"
#include "nnapi/codes.h"

namespace nnshim::nnapi {

class Model;

// The C API writes an unknown dimension as 0. Here 0 is a size like any other.
inline constexpr int64_t kUnknownDim = -1;

// A type as a model declares it: the rank, or some dimensions, may be unknown.
struct OperandType {
  OperandCode code = OperandCode::kTensorFloat32;
  std::optional<Shape> shape = std::nullopt;  // a scalar's is Shape{}
  float scale = 0;
  int32_t zero_point = 0;
  std::shared_ptr<const ChannelScales> channels = nullptr;

  bool is_scalar() const;
  bool is_static() const;
  // Whether a tensor of `actual` shape fits what is declared.
  bool admits(const Shape& actual) const;
  // A UINT32 scalar counts as int32.
  ElementType element() const;
  // Throws if the code is unknown, the size is past the limits, or the shape, scale or zero point do not suit the code.
  void validate() const;
};

// The feature level that introduced the code; none if it is beyond NNAPI.
std::optional<int> feature_level(OperandCode code);

std::string to_string(OperandCode code);         // "TENSOR_FLOAT32"
std::string to_string(const OperandType& type);  // "TENSOR_FLOAT32[1, ?, 3]"

enum class Lifetime : uint8_t { kTemporary, kInput, kOutput, kConstant, kOmitted, kSubgraph };

struct Operand {
  OperandType type;
  Lifetime lifetime = Lifetime::kTemporary;
  Bytes value = {};  // of a constant; aligned to its element size
  std::shared_ptr<const Model> subgraph = nullptr;
  std::string name = {};
};

}  // namespace nnshim::nnapi
