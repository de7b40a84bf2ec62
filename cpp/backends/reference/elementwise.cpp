#include <algorithm>
#include <cmath>

#include "backends/reference/arithmetic.h"
#include "backends/reference/families.h"
#include "backends/reference/mover.h"

namespace nnshim::reference {
namespace {

template <class Number>
void map_one(const Operands& operands, std::vector<Number> values, const auto& function) {
  for (Number& value : values) value = function(value);
  operands.write(values);
}

template <class Number>
void map_two(const Operands& operands, const std::vector<Number>& a, const std::vector<Number>& b,
             const auto& function) {
  std::vector<Number> result(operands.output().elements());
  for_each_coordinate(operands.output().shape, [&](const Coordinate& at, int64_t offset) {
    result[offset] = function(a[offset_of(at, operands.input(0).shape)], b[offset_of(at, operands.input(1).shape)]);
  });
  operands.write(result);
}

bool compare(ComparisonOperation operation, auto a, auto b) {
  switch (operation) {
    case ComparisonOperation::kEqual: return a == b;
    case ComparisonOperation::kGreater: return a > b;
    case ComparisonOperation::kGreaterOrEqual: return a >= b;
    case ComparisonOperation::kLess: return a < b;
    case ComparisonOperation::kLessOrEqual: return a <= b;
    case ComparisonOperation::kNotEqual: break;
  }
  return a != b;
}

// Quantized numbers are compared as Android and Arm NN compare them: dequantized to float32.
Reals comparable(const Operands& operands, size_t input) {
  Reals values = operands.reals(input);
  if (is_quantized(operands.input(input).dtype)) {
    for (double& value : values) value = static_cast<float>(value);
  }
  return values;
}

void run(const Activation& layer, const Operands& operands) {
  const bool clamps = layer.function == ActivationFunction::kRelu || layer.function == ActivationFunction::kBoundedRelu;
  if (clamps && operands.computes_integers()) {
    // A double lacks the digits of a large int64, so one that the clamp leaves alone must not pass through it.
    return map_one(operands, operands.integers(0), [&](int64_t x) {
      const double clamped = apply(layer, static_cast<double>(x));
      return clamped == static_cast<double>(x) ? x : static_cast<int64_t>(operands.output().encode(clamped));
    });
  }
  map_one(operands, operands.reals(0), [&](double x) { return apply(layer, x); });
}

void run(const ElementwiseUnary& layer, const Operands& operands) {
  const bool is_abs = layer.operation == UnaryOperation::kAbs;
  if (operands.computes_integers() && (is_abs || layer.operation == UnaryOperation::kNeg)) {
    map_one(operands, operands.integers(0),
            [&](int64_t x) { return is_abs && x >= 0 ? x : apply(BinaryOperation::kSub, int64_t{0}, x); });
  } else {
    map_one(operands, operands.reals(0), [&](double x) { return apply(layer.operation, x); });
  }
}

void run(const Floor& /*layer*/, const Operands& operands) {
  map_one(operands, operands.reals(0), [](double x) { return std::floor(x); });
}

void run(const ElementwiseBinary& layer, const Operands& operands) {
  const auto function = [&](auto a, auto b) { return apply(layer.operation, a, b); };
  if (operands.computes_integers()) {
    map_two(operands, operands.integers(0), operands.integers(1), function);
  } else {
    map_two(operands, operands.reals(0), operands.reals(1), function);
  }
}

void run(const ExtendedBinary& layer, const Operands& operands) {
  if (layer.takes_integers()) {
    return map_two(operands, operands.integers(0), operands.integers(1), [&](int64_t a, int64_t b) {
      return layer.operation == ExtendedOperation::kXor ? a ^ b : a >> std::clamp<int64_t>(b, 0, 31);
    });
  }
  map_two(operands, operands.reals(0), operands.reals(1), [&](double a, double b) {
    return layer.operation == ExtendedOperation::kAtan2 ? std::atan2(a, b) : std::floor(a / b);
  });
}

void run(const FloorMod& /*layer*/, const Operands& operands) {
  map_two(operands, operands.reals(0), operands.reals(1), [](double a, double b) {
    const double remainder = std::fmod(a, b);
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
  });
}

void run(const Comparison& layer, const Operands& operands) {
  const auto function = [&](auto a, auto b) { return compare(layer.operation, a, b); };
  if (is_integer(operands.input(0).dtype) && is_integer(operands.input(1).dtype)) {
    map_two(operands, operands.integers(0), operands.integers(1), function);
  } else {
    map_two(operands, comparable(operands, 0), comparable(operands, 1), function);
  }
}

void run(const LogicalBinary& layer, const Operands& operands) {
  map_two(operands, operands.reals(0), operands.reals(1), [&](double a, double b) {
    return layer.operation == LogicalOperation::kAnd ? a != 0 && b != 0 : a != 0 || b != 0;
  });
}

void run(const Prelu& /*layer*/, const Operands& operands) {
  map_two(operands, operands.reals(0), operands.reals(1), [](double x, double alpha) { return x < 0 ? alpha * x : x; });
}

void run(const Select& /*layer*/, const Operands& operands) {
  const Reals condition = operands.reals(0);
  Mover(operands, 1, 3).move(0, [&](const Coordinate& at, int64_t /*offset*/) {
    const size_t input = condition[offset_of(at, operands.input(0).shape)] != 0 ? 1 : 2;
    return Mover::Source{input, offset_of(at, operands.input(input).shape)};
  });
}

void run(const Quantize& /*layer*/, const Operands& operands) { operands.write(operands.reals(0)); }
void run(const Dequantize& /*layer*/, const Operands& operands) { operands.write(operands.reals(0)); }

void run(const Cast& /*layer*/, const Operands& operands) {
  const TensorType& input = operands.input(0);
  const DType dtype = operands.output().dtype;
  if (input.dtype == dtype) {
    std::copy_n(operands.input_data(0), input.bytes(), operands.output_data());
    return;
  }
  Reals values = input.dtype == DType::kBool ? operands.reals(0) : operands.stored(0);
  if (!is_float(dtype) && dtype != DType::kBool) {
    for (double& value : values) value = std::trunc(value);
  }
  write_reals(values, {{.dtype = dtype, .scale = 1}, input.shape}, operands.output_data());
}

}  // namespace

bool run_elementwise(const Layer& layer, const Operands& operands) {
  return layer.visit(ElementwiseLayers{} + RemainderLayers{},
                     [&](const auto& descriptor) { run(descriptor, operands); });
}

}  // namespace nnshim::reference
