// Signatures of the operations that map each element on its own.
#include "nnapi/table/table.h"

namespace nnshim::nnapi::table {
namespace {

void check_product_scale(Judge& judge) {
  const Placed result = judge.output();
  const float product = judge.input(0).type.scale * judge.input(1).type.scale;
  if (!kQuant8.has(result.type.code) || result.type.scale > product) return;
  judge.note("product-scale", kNoLevel, [&] {
    return finding(result, str("scale ", result.type.scale),
                   str("MUL needs a scale above the product of its inputs', ", product), "widen the output's range");
  });
}

void check_no_broadcast(Judge& judge) {
  for (const size_t index : {1, 2}) {
    const Placed values = judge.input(index);
    if (may_match(judge.input(0).type, values.type)) continue;
    const auto describe = [&] {
      return finding(values, str(values.type), "SELECT does not broadcast", "tile the inputs to one shape");
    };
    judge.note("no-broadcast", kNoLevel, describe, Phase::kCompiling);
  }
}

constexpr CodeSet kCastable = kFloat | kI32 | kU8;

Choice as_cast(OperandCode data) { return {data, kCastable.has(data) ? kCastable : CodeSet{}, kAny}; }

void check_cast_shape(Judge& judge) {
  const Placed result = judge.output();
  require(!result.type.is_static() || may_match(judge.input(0).type, result.type), result, " is ", result.type,
          ": CAST keeps the shape of ", judge.input(0).type);
}

Choice as_quantized(OperandCode /*data*/) { return {kU8, kI8, kQuantized}; }

void add_arithmetic(Table& table) {
  const List pair = {data("a"), tensor("b")};
  const List fused = {data4("a"), tensor("b").ranks(0, 4), activation()};
  const List result = {output()};
  const Takes numbers = Takes(kFloat | kQuant8 | kI32).beyond(kNumber);
  const Takes arithmetic = Takes(kFloat | kQuant8).since(4, kI32).beyond(kNumber);
  table.add(Op::kAdd, "ADD", 1, arithmetic).form(fused, result);
  table.add(Op::kMul, "MUL", 1, arithmetic).form(fused, result).rule(check_product_scale);
  table.add(Op::kSub, "SUB", 2, Takes(kFloat | kI8).since(3, kU8).since(4, kI32).beyond(kNumber)).form(fused, result);
  table.add(Op::kDiv, "DIV", 2, Takes(kFloat).since(4, kI32).beyond(kNumber)).form(fused, result);
  table.add(Op::kMaximum, "MAXIMUM", 3, numbers).form(pair, result);
  table.add(Op::kMinimum, "MINIMUM", 3, numbers).form(pair, result);
  table.add(Op::kPow, "POW", 3, Takes(kFloat).beyond(kNumber)).form({data("base"), tensor("exponent")}, result);
  table.add(Op::kAddN, "ADD_N", kNoLevel, Takes(kFloat | kInteger)).form({data("inputs").repeated()}, result);
  table.add(Op::kFloorDiv, "FLOOR_DIV", kNoLevel, Takes(kNumber)).form(pair, result);
  table.add(Op::kFloorMod, "FLOOR_MOD", kNoLevel, Takes(kNumber)).form(pair, result);
  table.add(Op::kAtan2, "ATAN2", kNoLevel, Takes(kFloat)).form({data("y"), tensor("x")}, result);
  table.add(Op::kBitwiseXor, "BITWISE_XOR", kNoLevel, Takes(kI32)).form(pair, result);
  table.add(Op::kRightShift, "RIGHT_SHIFT", kNoLevel, Takes(kI32)).form(pair, result);
  table.add(Op::kTruncateDiv, "TRUNCATE_DIV", kNoLevel, Takes(kInteger)).form(pair + List{activation()}, result);
}

void add_logic(Table& table) {
  const List pair = {data("a"), tensor("b")};
  const List truth = {output(one_of<kBool8>)};
  const Takes comparable = Takes(kFloat | kQuant8 | kI32 | kBool8).beyond(kAny);
  table.add(Op::kEqual, "EQUAL", 3, comparable).form(pair, truth);
  table.add(Op::kNotEqual, "NOT_EQUAL", 3, comparable).form(pair, truth);
  table.add(Op::kGreater, "GREATER", 3, comparable).form(pair, truth);
  table.add(Op::kGreaterEqual, "GREATER_EQUAL", 3, comparable).form(pair, truth);
  table.add(Op::kLess, "LESS", 3, comparable).form(pair, truth);
  table.add(Op::kLessEqual, "LESS_EQUAL", 3, comparable).form(pair, truth);
  table.add(Op::kLogicalAnd, "LOGICAL_AND", 3, Takes(kBool8)).form(pair, truth);
  table.add(Op::kLogicalOr, "LOGICAL_OR", 3, Takes(kBool8)).form(pair, truth);
  table.add(Op::kLogicalNot, "LOGICAL_NOT", 3, Takes(kBool8)).form({data()}, truth);
  table.add(Op::kSelect, "SELECT", 3, Takes(kFloat | kQuant8 | kI32).beyond(kAny))
      .form({tensor("condition", one_of<kBool8>), data("a"), tensor("b")}, {output()})
      .rule(check_no_broadcast);
}

void add_activations(Table& table) {
  const Takes reals = Takes(kFloat | kQuant8).beyond(kReal);
  table.add(Op::kRelu, "RELU", 1, reals).form({data4()}, {same_output()});
  table.add(Op::kRelu1, "RELU1", 1, reals).form({data4()}, {same_output()});
  table.add(Op::kRelu6, "RELU6", 1, reals).form({data4()}, {same_output()});
  table.add(Op::kLogistic, "LOGISTIC", 1, reals).form({data4()}, {output().quantized(Quantization::kZeroToOne)});
  table.add(Op::kTanh, "TANH", 1, Takes(kFloat | kI8).since(3, kU8).beyond(kReal))
      .form({data4()}, {output().quantized(Quantization::kMinusOneToOne)});
  table.add(Op::kPrelu, "PRELU", 3, reals).form({data(), tensor("alpha")}, {output()});
  table.add(Op::kHardSwish, "HARD_SWISH", 4, reals).form({data()}, {output()});
  table.add(Op::kElu, "ELU", 4, Takes(kFloat).beyond(kReal)).form({data(), real("alpha").defaults_to(1)}, {output()});
  table.add(Op::kGelu, "GELU", kNoLevel, Takes(kReal)).form({data(), flag("approximate")}, {output()});
}

void add_functions(Table& table) {
  const List input = {data()};
  const List result = {output()};
  const Takes floats = Takes(kFloat).beyond(kReal);
  table.add(Op::kFloor, "FLOOR", 1, floats).form({data4()}, result);
  table.add(Op::kCeil, "CEIL", kNoLevel, floats).form(input, result);
  table.add(Op::kExp, "EXP", 3, floats).form(input, result);
  table.add(Op::kLog, "LOG", 3, floats).form(input, result);
  table.add(Op::kSin, "SIN", 3, floats).form(input, result);
  table.add(Op::kSqrt, "SQRT", 3, floats).form(input, result);
  table.add(Op::kRsqrt, "RSQRT", 3, floats.since(7, kQuant8)).form(input, result);
  table.add(Op::kAbs, "ABS", 3, Takes(kFloat).since(4, kI32).beyond(kNumber)).form(input, result);
  table.add(Op::kNeg, "NEG", 3, Takes(kFloat | kI32).beyond(kNumber)).form(input, result);

  table.add(Op::kQuantize, "QUANTIZE", 3, floats).form(input, {output(as_quantized)});
  table.add(Op::kDequantize, "DEQUANTIZE", 1, Takes(kQuant8 | kSymm8 | kPerChannel).beyond(kQuantized | kF16 | kSymm4))
      .form({data4()}, {output(one_of<kF32, kF16>)});
  table.add(Op::kCast, "CAST", 3, Takes(kCastable).since(4, kQuantized | kBool8).beyond(kAny))
      .form(input, {output(as_cast)})
      .rule(check_cast_shape);
  table.add(Op::kBitcast, "BITCAST", kNoLevel, Takes(kNumber)).form(input, {output(as_cast)});
}

}  // namespace

void add_elementwise(Table& table) {
  add_arithmetic(table);
  add_logic(table);
  add_activations(table);
  add_functions(table);
}

}  // namespace nnshim::nnapi::table
