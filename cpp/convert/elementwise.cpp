// Converts the operations that map each element on its own.
#include <numbers>
#include <utility>

#include "convert/families.h"
#include "convert/operands.h"

namespace nnshim {
namespace {

ValueId add_binary(OperationReader& op, BinaryOperation operation, ValueId a, ValueId b, const ElementType& result) {
  return op.add(ElementwiseBinary{operation}, with_equal_ranks(op, {a, b}), result);
}

// In an imported model, makes the run fail if `value` breaks the rule. That leaves no layer if it is a constant.
ValueId guarded(OperationReader& op, ValueId value, GuardRule rule) {
  return op.is_imported() ? op.add(Guard{rule}, {value}, op.type(value)) : value;
}

// A formula of several layers keeps its intermediate values in float32, so that it rounds once.
ElementType working_type(const ElementType& type) { return is_integer(type.dtype) ? type : ElementType{}; }

}  // namespace

void convert_map(OperationReader& op, Layer layer) {
  std::vector<ValueId> inputs;
  while (!op.at_end()) inputs.push_back(op.tensor());
  finish(op, std::move(layer), with_equal_ranks(op, std::move(inputs)));
}

void convert_arithmetic(OperationReader& op, BinaryOperation operation) {
  const ValueId a = op.tensor();
  ValueId b = op.tensor();
  const FusedActivation activation = read_fused_activation(op);
  require(!activation || !is_integer(op.type(a).dtype) || !op.is_nnapi(),
          "input 2: NNAPI fuses no activation on integers");
  if (operation == BinaryOperation::kDiv && !is_float(op.type(b).dtype)) b = guarded(op, b, GuardRule::kDivisor);
  op.set_output(0, fuse(op, add_binary(op, operation, a, b, op.output_element()), activation));
}

void convert_div(OperationReader& op) {
  convert_arithmetic(op, is_integer(op.output_element().dtype) ? BinaryOperation::kFloorDiv : BinaryOperation::kDiv);
}

void convert_floor_div(OperationReader& op) {
  const std::vector<ValueId> inputs = {op.tensor(), guarded(op, op.tensor(), GuardRule::kDivisor)};
  const bool is_real = is_float(op.output_element().dtype);
  finish(op,
         is_real ? Layer(ExtendedBinary{ExtendedOperation::kFloorDiv}) : ElementwiseBinary{BinaryOperation::kFloorDiv},
         with_equal_ranks(op, inputs));
}

void convert_floor_mod(OperationReader& op) {
  // On floats, the rounding of a / b and of its product with b can be as large as the remainder itself.
  if (is_float(op.output_element().dtype)) return convert_map(op, FloorMod{});
  const ValueId a = op.tensor();
  const ValueId b = guarded(op, op.tensor(), GuardRule::kDivisor);
  const ElementType working = working_type(op.type(a));
  const ValueId quotient = add_binary(op, BinaryOperation::kFloorDiv, a, b, working);
  const ValueId multiple = add_binary(op, BinaryOperation::kMul, quotient, b, working);
  op.set_output(0, add_binary(op, BinaryOperation::kSub, a, multiple, op.output_element()));
}

void convert_pow(OperationReader& op) {
  const ValueId base = op.tensor();
  ValueId exponent = op.tensor();
  if (is_integer(op.type(exponent).dtype)) exponent = guarded(op, exponent, GuardRule::kExponent);
  op.set_output(0, add_binary(op, BinaryOperation::kPower, base, exponent, op.output_element()));
}

void convert_cast(OperationReader& op) {
  const ValueId input = op.tensor();
  const DType from = op.type(input).dtype;
  const DType to = op.output_element().dtype;
  const auto is_whole = [](DType dtype) { return is_integer(dtype) || is_quantized(dtype); };
  const auto [lowest, highest] = stored_range(from);
  const bool may_overflow = lowest < stored_range(to).first || highest > stored_range(to).second;
  const bool wraps = op.is_imported() && is_whole(from) && is_whole(to) && may_overflow;
  finish(op, wraps ? Layer(WrappingCast{}) : Cast{}, {input});
}

// A wider element takes a last axis of narrower ones, and the other way round.
void convert_bitcast(OperationReader& op) {
  const ValueId input = op.tensor();
  Shape shape = op.shape(input);
  const auto from = static_cast<int64_t>(size_of(op.type(input).dtype));
  const auto to = static_cast<int64_t>(size_of(op.output_element().dtype));
  if (from > to) shape.push_back(from / to);
  if (from < to) {
    require(shape.rank() > 0 && shape.innermost() == to / from, "the last axis of ", shape, " must have ", to / from,
            " elements to make one of ", op.output_element().dtype);
    shape.erase(shape.rank() - 1);
  }
  finish(op, Bitcast{{shape.begin(), shape.end()}}, {input});
}

void convert_add_n(OperationReader& op) {
  ValueId sum = op.tensor();
  if (op.at_end()) return finish_reshaped(op, sum, op.shape(sum));
  while (!op.at_end()) sum = add_binary(op, BinaryOperation::kAdd, sum, op.tensor(), op.output_element());
  op.set_output(0, sum);
}

void convert_elu(OperationReader& op) {
  const ValueId input = op.tensor();
  const float alpha = op.real();
  if (!(alpha < 0)) return finish(op, Activation{ActivationFunction::kElu, alpha}, {input});

  // NNAPI's max(0, x) + min(0, alpha * (exp(x) - 1)) then has both of its terms on the positive side.
  const ElementType real;
  const ValueId positive = op.add(kRelu, {input}, real);
  const ValueId power = op.add(ElementwiseUnary{UnaryOperation::kExp}, {positive}, real);
  const ValueId dip = op.add(Activation{ActivationFunction::kLinear, alpha, -alpha}, {power}, real);
  op.set_output(0, add_binary(op, BinaryOperation::kAdd, positive, dip, op.output_element()));
}

void convert_gelu(OperationReader& op) {
  const ValueId input = op.tensor();
  if (!op.flag()) return finish(op, Activation{ActivationFunction::kGelu}, {input});

  // x / 2 * (1 + tanh(y)) is x * sigmoid(2 * y), where y = sqrt(2 / pi) * (x + 0.044715 * x^3).
  constexpr float kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const ElementType real;
  const ValueId x = op.type(input).dtype == real.dtype ? input : op.add(Dequantize{}, {input}, real);
  const ValueId square = op.add(Activation{ActivationFunction::kSquare}, {x}, real);
  const ValueId factor = op.add(Activation{ActivationFunction::kLinear, kSlope * 0.044715F, kSlope}, {square}, real);
  const ValueId logit = add_binary(op, BinaryOperation::kMul, x, factor, real);
  const ValueId gate = op.add(Activation{ActivationFunction::kSigmoid}, {logit}, real);
  const ValueId result = add_binary(op, BinaryOperation::kMul, x, gate, real);
  if (x == input) return op.set_output(0, result);
  finish(op, is_float(op.output_element().dtype) ? Layer(Cast{}) : Layer(Quantize{}), {result});
}

}  // namespace nnshim
