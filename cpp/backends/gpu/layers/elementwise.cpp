#include <algorithm>
#include <limits>

#include "backends/gpu/layers/layers.h"
#include "base/tensor.h"
#include "graph/patterns.h"
#include "graph/rewrite.h"

namespace nnshim::gpu {
namespace {

using Register = Epilogue::Register;

// Each overload adds a layer's steps, and returns false if it has none.
class Translator {
 public:
  Translator(Epilogue& epilogue, NodeView node) : epilogue_(epilogue), node_(node) {}

  bool operator()(const Activation& layer) {
    using enum ActivationFunction;
    if (const std::optional<Clamp> clamp = as_clamp(node_)) {
      return step(kOpClamp, {epilogue_.read_unrounded(node_.node().inputs[0], node_.output().shape)}, clamp->low,
                  clamp->high);
    }
    const Register x = input(0);
    switch (layer.function) {
      case kSigmoid: return step(kOpSigmoid, {x});
      case kTanh: return step(kOpTanh, {x}, layer.a, layer.b);
      case kLinear: return step(kOpLinear, {x}, layer.a, layer.b);
      case kRelu: return step(kOpClamp, {x}, 0, std::numeric_limits<float>::infinity());
      case kBoundedRelu: return step(kOpClamp, {x}, layer.b, layer.a);
      case kSoftRelu: return step(kOpSoftRelu, {x});
      case kLeakyRelu: return step(kOpPrelu, {x, epilogue_.constant(layer.a)});
      case kAbs: return step(kOpAbs, {x});
      case kSqrt: return step(kOpSqrt, {x});
      case kSquare: return step(kOpMul, {x, x});
      case kElu: return step(kOpElu, {x}, layer.a);
      case kHardSwish: return step(kOpHardSwish, {x});
      case kGelu: break;
    }
    return step(kOpGelu, {x});
  }

  bool operator()(const ElementwiseUnary& layer) {
    using enum UnaryOperation;
    const Register x = input(0);
    switch (layer.operation) {
      case kAbs: return step(kOpAbs, {x});
      case kRsqrt: return step(kOpRsqrt, {x});
      case kSqrt: return step(kOpSqrt, {x});
      case kExp: return step(kOpExp, {x});
      case kNeg: return step(kOpLinear, {x}, -1, -0.0F);
      case kLogicalNot: return step(kOpEqual, {x, epilogue_.constant(0)});
      case kLog: return step(kOpLog, {x});
      case kCeil: return step(kOpCeil, {x});
      case kSin: break;  // a GPU's is good to only 11 bits
    }
    return false;
  }

  bool operator()(const ElementwiseBinary& layer) {
    using enum BinaryOperation;
    if (scales_or_shifts(layer.operation)) return true;
    switch (layer.operation) {
      case kAdd: return binary(kOpAdd);
      case kDiv: return binary(kOpDiv);
      case kMaximum: return binary(kOpMax);
      case kMinimum: return binary(kOpMin);
      case kMul: return binary(kOpMul);
      case kSub: return binary(kOpSub);
      case kSquaredDifference: return binary(kOpSub) && step(kOpMul, {epilogue_.last(), epilogue_.last()});
      case kPower: return power();
      case kFloorDiv: break;  // a GPU's quotient is not rounded correctly
    }
    return false;
  }

  bool operator()(const Comparison& layer) {
    using enum ComparisonOperation;
    switch (layer.operation) {
      case kEqual: return binary(kOpEqual);
      case kGreater: return step(kOpLess, {input(1), input(0)});
      case kGreaterOrEqual: return step(kOpLessOrEqual, {input(1), input(0)});
      case kLess: return binary(kOpLess);
      case kLessOrEqual: return binary(kOpLessOrEqual);
      case kNotEqual: break;
    }
    return binary(kOpNotEqual);
  }

  bool operator()(const LogicalBinary& layer) {
    const bool are_bools = node_.input(0).dtype == DType::kBool && node_.input(1).dtype == DType::kBool;
    return are_bools && binary(layer.operation == LogicalOperation::kAnd ? kOpMul : kOpMax);
  }

  bool operator()(const Cast& /*layer*/) {
    const auto stores_reals = [](const ElementType& type) {
      return !is_quantized(type.dtype) || (type.scale == 1 && type.zero_point == 0);
    };
    if (!stores_reals(node_.input(0)) || !stores_reals(node_.output())) return false;
    const DType to = node_.output().dtype;
    if (to == DType::kBool) return step(kOpNotEqual, {input(0), epilogue_.constant(0)});
    return step(is_float(to) ? kOpCopy : kOpTruncate, {input(0)});
  }

  bool operator()(const Floor& /*layer*/) { return step(kOpFloor, {input(0)}); }
  bool operator()(const Prelu& /*layer*/) { return binary(kOpPrelu); }
  bool operator()(const Select& /*layer*/) { return step(kOpSelect, {input(0), input(1), input(2)}); }
  bool operator()(const Quantize& /*layer*/) { return step(kOpCopy, {input(0)}); }
  bool operator()(const Dequantize& /*layer*/) { return step(kOpCopy, {input(0)}); }
  bool operator()(const ExtendedBinary& /*layer*/) { return false; }

 private:
  Register input(size_t index) { return epilogue_.read(node_.node().inputs[index], node_.output().shape); }

  bool step(int operation, std::array<Register, 3> inputs, float p = 0, float q = 0) {
    epilogue_.step(operation, inputs, p, q);
    return true;
  }

  bool binary(int operation) { return step(operation, {input(0), input(1)}); }

  // A sum or a product with one constant number takes one step, where loading the number would make two.
  bool scales_or_shifts(BinaryOperation operation) {
    if (operation != BinaryOperation::kAdd && operation != BinaryOperation::kMul) return false;
    for (const size_t side : {1, 0}) {
      if (!node_.constant(side) || node_.input(side).elements() != 1) continue;
      const auto number = static_cast<float>(read_reals(node_.input(side), node_.constant(side)->data())[0]);
      const bool adds = operation == BinaryOperation::kAdd;
      return step(kOpLinear, {input(1 - side)}, adds ? 1 : number, adds ? number : -0.0F);
    }
    return false;
  }

  // A GPU's pow() is too coarse, so these are the exponents that need none.
  bool power() {
    if (!node_.constant(1) || node_.input(1).elements() != 1) return false;
    const double exponent = read_reals(node_.input(1), node_.constant(1)->data())[0];
    const Register x = input(0);
    if (exponent == 2) return step(kOpMul, {x, x});
    if (exponent == 3) return step(kOpMul, {x, epilogue_.step(kOpMul, {x, x})});
    return (exponent == 0.5 && step(kOpSqrt, {x})) || (exponent == -0.5 && step(kOpRsqrt, {x}));
  }

  Epilogue& epilogue_;
  NodeView node_;
};

bool translate(Epilogue& epilogue, NodeView node) {
  bool has_steps = false;
  node.layer().visit(ElementwiseLayers{}, [&](const auto& layer) { has_steps = Translator(epilogue, node)(layer); });
  return has_steps;
}

// Steps work on floats, which do not hold every int32, and hold a bool as 0 or 1.
std::optional<DType> unfit_type(NodeView node) {
  const DType output = node.output().dtype;
  if (node.layer().as<Cast>() != nullptr) {
    return is_integer(node.input(0).dtype) && is_integer(output) ? std::optional(output) : std::nullopt;
  }
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (is_integer(node.input(i).dtype)) return node.input(i).dtype;
  }
  const auto* unary = node.layer().as<ElementwiseUnary>();
  const bool gives_truth = node.layer().is_in(Family<Comparison, LogicalBinary>{}) ||
                           (unary != nullptr && unary->operation == UnaryOperation::kLogicalNot);
  return is_integer(output) || (output == DType::kBool && !gives_truth) ? std::optional(output) : std::nullopt;
}

// Without broadcasting any rows will do, and those of an input need no copy.
int64_t row_width(Lowering& lowering, NodeView node) {
  const std::vector<ValueId>& inputs = node.node().inputs;
  const auto is_whole = [&](ValueId input) { return node.graph().type(input).elements() == node.output().elements(); };
  const auto is_plain = [&](ValueId input) { return is_whole(input) || node.graph().type(input).elements() == 1; };
  const int64_t natural = node.output().shape.innermost();
  const bool is_free = is_whole(inputs[0]) && !lowering.values().constant(inputs[0]) &&
                       lowering.values().zero_padding(inputs[0]) == nullptr &&
                       std::all_of(inputs.begin(), inputs.end(), is_plain);
  if (!is_free) return natural;
  const DeviceTensor first = lowering.tensor(inputs[0]);
  return first.has_rows_of(natural) ? natural : first.width;
}

}  // namespace

void add_steps(Epilogue& epilogue, NodeView node) { translate(epilogue, node); }

std::optional<Choice> select_elementwise(NodeView node) {
  if (!node.layer().is_in(ElementwiseLayers{})) return std::nullopt;
  if (const std::optional<DType> unfit = unfit_type(node)) return decline("no shader computes in ", *unfit);
  const Graph alone = isolate(node, /*keep_constants=*/true);
  const Values values(alone);
  Epilogue trial(alone, values, node.output().shape.innermost(), 1, 0);
  if (!translate(trial, {alone, alone.nodes()[0]})) return decline("no shader for ", node.layer());
  if (!trial.fits()) return decline("it broadcasts along too many separate axes");

  return Choice{[node](Lowering& lowering) {
    Epilogue steps = lowering.epilogue({}, row_width(lowering, node));
    add_steps(steps, node);
    lowering.add_map(steps, node.node().outputs[0]);
  }};
}

}  // namespace nnshim::gpu
