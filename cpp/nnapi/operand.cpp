#include "nnapi/operand.h"

#include <array>
#include <cmath>
#include <string_view>

#include "base/error.h"

namespace nnshim::nnapi {
namespace {

struct Traits {
  std::string_view name;
  DType dtype;
  std::optional<int> level;
};

constexpr std::array<Traits, 16> kNnapiTraits = {{
    {"FLOAT32", DType::kFloat32, 1},
    {"INT32", DType::kInt32, 1},
    {"UINT32", DType::kInt32, 1},
    {"TENSOR_FLOAT32", DType::kFloat32, 1},
    {"TENSOR_INT32", DType::kInt32, 1},
    {"TENSOR_QUANT8_ASYMM", DType::kQUInt8, 1},
    {"BOOL", DType::kBool, 3},
    {"TENSOR_QUANT16_SYMM", DType::kQSymm16, 3},
    {"TENSOR_FLOAT16", DType::kFloat16, 3},
    {"TENSOR_BOOL8", DType::kBool, 3},
    {"FLOAT16", DType::kFloat16, 3},
    {"TENSOR_QUANT8_SYMM_PER_CHANNEL", DType::kQSymm8, 3},
    {"TENSOR_QUANT16_ASYMM", DType::kQUInt16, 3},
    {"TENSOR_QUANT8_SYMM", DType::kQSymm8, 3},
    {"TENSOR_QUANT8_ASYMM_SIGNED", DType::kQInt8, 4},
    {"MODEL", DType::kInt32, 4},
}};
constexpr Traits kInt64Traits = {"TENSOR_INT64", DType::kInt64, std::nullopt};
constexpr Traits kQuant4Traits = {"TENSOR_QUANT4_SYMM", DType::kQSymm4, std::nullopt};
constexpr Traits kOemScalarTraits = {"OEM_SCALAR", DType::kBool, 1};
constexpr Traits kOemByteTraits = {"TENSOR_OEM_BYTE", DType::kBool, 1};

const Traits* find_traits(OperandCode code) {
  if (code == OperandCode::kTensorInt64) return &kInt64Traits;
  if (code == OperandCode::kTensorQuant4Symm) return &kQuant4Traits;
  if (code == OperandCode::kOemScalar) return &kOemScalarTraits;
  if (code == OperandCode::kTensorOemByte) return &kOemByteTraits;
  const auto index = static_cast<uint32_t>(code);
  return index < kNnapiTraits.size() ? &kNnapiTraits[index] : nullptr;
}

const Traits& traits_of(OperandCode code) {
  const Traits* traits = find_traits(code);
  require(traits != nullptr, "there is no operand type ", static_cast<int32_t>(code));
  return *traits;
}

void validate_quantization(const OperandType& type) {
  const DType dtype = traits_of(type.code).dtype;
  const bool per_channel = type.code == OperandCode::kTensorQuant8SymmPerChannel;
  const bool asymmetric = is_quantized(dtype) && dtype != DType::kQSymm8 && dtype != DType::kQSymm4;
  require(asymmetric || type.zero_point == 0, type.code, " must have zero point 0, not ", type.zero_point);
  require(per_channel || dtype == DType::kQSymm4 || !type.channels, type.code, " cannot have a scale for each channel");
  if (type.code == OperandCode::kTensorInt32 || type.code == OperandCode::kTensorInt64) {
    require(std::isfinite(type.scale) && type.scale >= 0, type.code, " cannot have scale ", type.scale);
  } else if (per_channel || !is_quantized(dtype)) {
    require(type.scale == 0, type.code, " must have scale 0, not ", type.scale);
  }
}

}  // namespace

bool OperandType::is_scalar() const { return !traits_of(code).name.starts_with("TENSOR"); }

bool OperandType::is_static() const { return shape && std::count(shape->begin(), shape->end(), kUnknownDim) == 0; }

bool OperandType::admits(const Shape& actual) const {
  const auto fits = [](int64_t declared, int64_t dim) { return declared == kUnknownDim || declared == dim; };
  return !shape || std::equal(shape->begin(), shape->end(), actual.begin(), actual.end(), fits);
}

ElementType OperandType::element() const { return {traits_of(code).dtype, scale, zero_point, channels}; }

void OperandType::validate() const {
  validate_quantization(*this);
  TensorType smallest{element(), shape.value_or(Shape{})};
  require(!is_scalar() || smallest.shape.rank() == 0, code, " is a scalar, and cannot have shape ", smallest.shape);
  for (int axis = 0; axis < smallest.shape.rank(); ++axis) {
    if (smallest.shape[axis] == kUnknownDim) smallest.shape[axis] = 0;
  }
  // A per-channel operand gets its scales in a later call.
  if (code == OperandCode::kTensorQuant8SymmPerChannel && !channels) smallest.scale = 1;
  require(!channels || !channels->scales.empty(), "the list of channel scales is empty");
  smallest.validate();
}

std::optional<int> feature_level(OperandCode code) { return traits_of(code).level; }

std::string to_string(OperandCode code) {
  const Traits* traits = find_traits(code);
  return traits != nullptr ? str(traits->name) : str("operand type ", static_cast<int32_t>(code));
}

std::string to_string(const OperandType& type) {
  if (type.is_scalar() || !type.shape) return to_string(type.code);
  std::vector<std::string> dims;
  for (const int64_t dim : *type.shape) dims.push_back(dim == kUnknownDim ? "?" : str(dim));
  return str(type.code, dims);
}

}  // namespace nnshim::nnapi
