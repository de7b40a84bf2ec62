#include "backends/reference/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace nnshim::reference {
namespace {

// Unsigned arithmetic wraps, where signed would be undefined.
int64_t add(uint64_t a, uint64_t b) { return static_cast<int64_t>(a + b); }
int64_t subtract(uint64_t a, uint64_t b) { return static_cast<int64_t>(a - b); }
int64_t multiply(uint64_t a, uint64_t b) { return static_cast<int64_t>(a * b); }

int64_t divide(int64_t a, int64_t b) {
  if (b == 0) return 0;
  return b == -1 ? subtract(0, a) : a / b;
}

int64_t floor_divide(int64_t a, int64_t b) {
  const int64_t quotient = divide(a, b);
  const bool rounded_up = b != 0 && multiply(quotient, b) != a && (a < 0) != (b < 0);
  return rounded_up ? quotient - 1 : quotient;
}

int64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result = multiply(result, base);
    base = multiply(base, base);
  }
  return result;
}

}  // namespace

double apply(BinaryOperation operation, double a, double b) {
  switch (operation) {
    case BinaryOperation::kAdd: return a + b;
    case BinaryOperation::kDiv: return a / b;
    case BinaryOperation::kMaximum: return std::isnan(b) ? b : std::max(a, b);
    case BinaryOperation::kMinimum: return std::isnan(b) ? b : std::min(a, b);
    case BinaryOperation::kMul: return a * b;
    case BinaryOperation::kSub: return a - b;
    case BinaryOperation::kSquaredDifference: return (a - b) * (a - b);
    case BinaryOperation::kPower: return std::pow(a, b);
    case BinaryOperation::kFloorDiv: break;
  }
  // Arm NN floors the float32 quotient, by which 1 / 0.1F is 10, not 9.
  return std::floor(static_cast<float>(a / b));
}

int64_t apply(BinaryOperation operation, int64_t a, int64_t b) {
  switch (operation) {
    case BinaryOperation::kAdd: return add(a, b);
    case BinaryOperation::kDiv: return divide(a, b);
    case BinaryOperation::kMaximum: return std::max(a, b);
    case BinaryOperation::kMinimum: return std::min(a, b);
    case BinaryOperation::kMul: return multiply(a, b);
    case BinaryOperation::kSub: return subtract(a, b);
    case BinaryOperation::kSquaredDifference: return multiply(subtract(a, b), subtract(a, b));
    case BinaryOperation::kPower: return power(a, b);
    case BinaryOperation::kFloorDiv: break;
  }
  return floor_divide(a, b);
}

std::pair<BinaryOperation, double> fold_of(ReduceOperation operation) {
  switch (operation) {
    case ReduceOperation::kMax: return {BinaryOperation::kMaximum, -HUGE_VAL};
    case ReduceOperation::kMin: return {BinaryOperation::kMinimum, HUGE_VAL};
    case ReduceOperation::kProd: return {BinaryOperation::kMul, 1};
    case ReduceOperation::kSum:
    case ReduceOperation::kMean: break;
  }
  return {BinaryOperation::kAdd, 0};
}

double apply(UnaryOperation operation, double x) {
  switch (operation) {
    case UnaryOperation::kAbs: return std::abs(x);
    case UnaryOperation::kRsqrt: return 1 / std::sqrt(x);
    case UnaryOperation::kSqrt: return std::sqrt(x);
    case UnaryOperation::kExp: return std::exp(x);
    case UnaryOperation::kNeg: return -x;
    case UnaryOperation::kLogicalNot: return x == 0 ? 1 : 0;
    case UnaryOperation::kLog: return std::log(x);
    case UnaryOperation::kSin: return std::sin(x);
    case UnaryOperation::kCeil: break;
  }
  return std::ceil(x);
}

double apply(const Activation& layer, double x) {
  const double a = layer.a;
  const double b = layer.b;
  switch (layer.function) {
    case ActivationFunction::kSigmoid: return 1 / (1 + std::exp(-x));
    case ActivationFunction::kTanh: return a * std::tanh(b * x);
    case ActivationFunction::kLinear: return a * x + b;
    case ActivationFunction::kRelu: return std::max(x, 0.0);
    case ActivationFunction::kBoundedRelu: return std::min(std::max(x, b), a);
    case ActivationFunction::kSoftRelu: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case ActivationFunction::kLeakyRelu: return x > 0 ? x : a * x;
    case ActivationFunction::kAbs: return std::abs(x);
    case ActivationFunction::kSqrt: return std::sqrt(x);
    case ActivationFunction::kSquare: return x * x;
    case ActivationFunction::kElu: return x >= 0 ? x : a * std::expm1(x);
    case ActivationFunction::kHardSwish: return x * std::clamp(x + 3, 0.0, 6.0) / 6;
    case ActivationFunction::kGelu: break;
  }
  return x == -HUGE_VAL ? 0 : x * std::erfc(-x / std::numbers::sqrt2) / 2;
}

}  // namespace nnshim::reference
