// Layers that map each element on its own. Those with several inputs broadcast them.
#pragma once

#include "graph/layers/common.h"

namespace nnshim {

enum class ActivationFunction : int8_t {
  kSigmoid,
  kTanh,
  kLinear,
  kRelu,
  kBoundedRelu,
  kSoftRelu,
  kLeakyRelu,
  kAbs,
  kSqrt,
  kSquare,
  kElu,
  kHardSwish,
  kGelu
};
constexpr auto names(ActivationFunction /*tag*/) {
  return std::array{"Sigmoid", "Tanh", "Linear", "Relu", "BoundedRelu", "SoftRelu", "LeakyRelu",
                    "Abs",     "Sqrt", "Square", "Elu",  "HardSwish",   "Gelu"};
}

// Tanh is a * tanh(b * x) and Linear is a * x + b. BoundedRelu clamps to [b, a]. LeakyRelu and Elu scale by a.
struct Activation {
  static constexpr std::string_view kName = "Activation";

  ActivationFunction function = ActivationFunction::kSigmoid;
  float a = 0;
  float b = 0;

  static void fields(auto& self, auto&& visit) {
    visit("function", self.function);
    visit("a", self.a);
    visit("b", self.b);
  }
};
Shapes infer(const Activation& layer, Inputs inputs);

enum class UnaryOperation : int8_t { kAbs, kRsqrt, kSqrt, kExp, kNeg, kLogicalNot, kLog, kSin, kCeil };
constexpr auto names(UnaryOperation /*tag*/) {
  return std::array{"Abs", "Rsqrt", "Sqrt", "Exp", "Neg", "LogicalNot", "Log", "Sin", "Ceil"};
}

struct ElementwiseUnary {
  static constexpr std::string_view kName = "ElementwiseUnary";

  UnaryOperation operation = UnaryOperation::kAbs;

  static void fields(auto& self, auto&& visit) { visit("operation", self.operation); }
};
Shapes infer(const ElementwiseUnary& layer, Inputs inputs);

struct Floor {
  static constexpr std::string_view kName = "Floor";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const Floor& layer, Inputs inputs);

enum class BinaryOperation : int8_t {
  kAdd,
  kDiv,
  kMaximum,
  kMinimum,
  kMul,
  kSub,
  kSquaredDifference,
  kPower,
  kFloorDiv
};
constexpr auto names(BinaryOperation /*tag*/) {
  return std::array{"Add", "Div", "Maximum", "Minimum", "Mul", "Sub", "SquaredDifference", "Power", "FloorDiv"};
}

// On integers, overflow wraps, Div truncates toward zero, and dividing by zero gives 0.
struct ElementwiseBinary {
  static constexpr std::string_view kName = "ElementwiseBinary";

  BinaryOperation operation = BinaryOperation::kAdd;

  static void fields(auto& self, auto&& visit) { visit("operation", self.operation); }
};
Shapes infer(const ElementwiseBinary& layer, Inputs inputs);

enum class ComparisonOperation : int8_t { kEqual, kGreater, kGreaterOrEqual, kLess, kLessOrEqual, kNotEqual };
constexpr auto names(ComparisonOperation /*tag*/) {
  return std::array{"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "NotEqual"};
}

struct Comparison {
  static constexpr std::string_view kName = "Comparison";

  ComparisonOperation operation = ComparisonOperation::kEqual;

  static void fields(auto& self, auto&& visit) { visit("operation", self.operation); }
};
Shapes infer(const Comparison& layer, Inputs inputs);

enum class LogicalOperation : int8_t { kAnd, kOr };
constexpr auto names(LogicalOperation /*tag*/) { return std::array{"And", "Or"}; }

struct LogicalBinary {
  static constexpr std::string_view kName = "LogicalBinary";

  LogicalOperation operation = LogicalOperation::kAnd;

  static void fields(auto& self, auto&& visit) { visit("operation", self.operation); }
};
Shapes infer(const LogicalBinary& layer, Inputs inputs);

// Inputs: x, alpha.
struct Prelu {
  static constexpr std::string_view kName = "Prelu";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const Prelu& layer, Inputs inputs);

// Inputs: condition, value where true, value where false.
struct Select {
  static constexpr std::string_view kName = "Select";
  static constexpr bool kExtension = true;

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const Select& layer, Inputs inputs);

// The same numbers in a quantized type. The input may be quantized too.
struct Quantize {
  static constexpr std::string_view kName = "Quantize";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const Quantize& layer, Inputs inputs);

struct Dequantize {
  static constexpr std::string_view kName = "Dequantize";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const Dequantize& layer, Inputs inputs);

// The same stored values in another type: scales and zero points are ignored. It truncates and saturates.
struct Cast {
  static constexpr std::string_view kName = "Cast";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const Cast& layer, Inputs inputs);

enum class ExtendedOperation : int8_t { kAtan2, kFloorDiv, kXor, kRightShift };
constexpr auto names(ExtendedOperation /*tag*/) { return std::array{"Atan2", "FloorDiv", "Xor", "RightShift"}; }

// Atan2 and FloorDiv take floats. This FloorDiv floors the exact quotient, where ElementwiseBinary's floors the rounded
// one: 1 / 0.1F is 9 here and 10 there. Xor and RightShift take int32, and a shift is clamped to [0, 31].
struct ExtendedBinary {
  static constexpr std::string_view kName = "ExtendedBinary";
  static constexpr bool kExtension = true;

  ExtendedOperation operation = ExtendedOperation::kAtan2;

  bool takes_integers() const { return operation >= ExtendedOperation::kXor; }

  static void fields(auto& self, auto&& visit) { visit("operation", self.operation); }
};
Shapes infer(const ExtendedBinary& layer, Inputs inputs);

using ElementwiseLayers = Family<Activation, ElementwiseUnary, Floor, ElementwiseBinary, ExtendedBinary, Comparison,
                                 LogicalBinary, Prelu, Select, Quantize, Dequantize, Cast>;

// The exact remainder of two real numbers, with the divisor's sign.
struct FloorMod {
  static constexpr std::string_view kName = "FloorMod";
  static constexpr bool kExtension = true;

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const FloorMod& layer, Inputs inputs);

// Apart from the others, which a backend fuses into one SIMD loop: no fixed number of steps gives an exact remainder.
using RemainderLayers = Family<FloorMod>;

}  // namespace nnshim
