// Signatures of IF and WHILE, whose operands must fit their subgraphs, and of the operations that stand for any other.
#include "nnapi/table/table.h"

namespace nnshim::nnapi::table {
namespace {

Choice as_anything(OperandCode data) {
  constexpr CodeSet kScalars = {OperandCode::kFloat32, OperandCode::kFloat16, OperandCode::kInt32, OperandCode::kUint32,
                                OperandCode::kBool};
  return {data, kAny | kPerChannel | kScalars};
}

Choice as_vendors(OperandCode data) {
  return {data, as_anything(data).others | OperandCode::kOemScalar | OperandCode::kTensorOemByte};
}

const OperandType& input_type(const Model& model, size_t index) { return model.operands()[model.inputs()[index]].type; }
const OperandType& output_type(const Model& model, size_t index) {
  return model.operands()[model.outputs()[index]].type;
}

// The types of operands that pass between an operation and its subgraph are compared whole, an int32's scale too.
bool is_compatible(const OperandType& a, const OperandType& b) {
  return a.code == b.code && a.scale == b.scale && same_encoding(a.element(), b.element()) && may_match(a, b);
}

std::string describe(const OperandType& type) {
  return type.scale == 0 ? str(type) : str(type, " with scale ", type.scale, " and zero point ", type.zero_point);
}

void require_fit(const Placed& outer, const Placed& subgraph, const OperandType& inner) {
  if (is_compatible(outer.type, inner)) return;
  fail(ErrorKind::kInvalid, outer, " is ", describe(outer.type), ", but ", subgraph, " has ", describe(inner),
       " there");
}

void check_condition(Judge& judge, const Placed& placed, const OperandType& type) {
  if (type.code == kBool8 && type.shape == Shape{1}) return;
  const auto refusal = [&] { return finding(placed, str(type), "a condition is a TENSOR_BOOL8 of shape [1]"); };
  const bool is_truth = type.code == kBool8 && (!type.is_static() || type.shape->elements() == 1);
  if (!is_truth) fail(ErrorKind::kInvalid, refusal());
  if (type.shape != Shape{}) judge.note("condition", kNoLevel, refusal);
}

// Checks a subgraph that takes the operation's inputs from `first` on.
const Model& check_subgraph(Judge& judge, const Placed& placed, size_t first) {
  require(placed.operand.lifetime == Lifetime::kSubgraph, placed, " does not refer to a model yet");
  const Model& model = *placed.operand.subgraph;
  require(model.inputs().size() == judge.input_count() - first, placed, " has ", model.inputs().size(), " inputs, but ",
          judge.name(), " passes ", judge.input_count() - first);
  for (size_t i = 0; i < model.inputs().size(); ++i) require_fit(judge.input(first + i), placed, input_type(model, i));
  const std::optional<int> level = model.feature_level();
  // What NNAPI refuses only when compiling is refused, with its own reason, as the subgraph is compiled.
  if (higher_level(level, 4) != 4 && !(judge.is_strict() && !level)) {
    judge.note("condition-level", level, [&] {
      return finding(placed, "a subgraph",
                     level ? str("its operations need feature level ", *level) : "NNAPI lacks some of its operations");
    });
  }
  return model;
}

void check_results(Judge& judge, const Placed& placed, const Model& model) {
  for (size_t i = 0; i < judge.output_count(); ++i) require_fit(judge.output(i), placed, output_type(model, i));
}

void check_if(Judge& judge) {
  check_condition(judge, judge.input(0), judge.input(0).type);
  for (const Placed& branch : {judge.input(1), judge.input(2)}) {
    const Model& model = check_subgraph(judge, branch, 3);
    require(model.outputs().size() == judge.output_count(), branch, " has ", model.outputs().size(),
            " outputs, but IF has ", judge.output_count());
    check_results(judge, branch, model);
  }
}

void check_while(Judge& judge) {
  const Placed condition = judge.input(0);
  const Model& test = check_subgraph(judge, condition, 2);
  require(test.outputs().size() == 1, condition, " has ", test.outputs().size(), " outputs, not 1");
  check_condition(judge, condition, output_type(test, 0));

  const Placed body = judge.input(1);
  const Model& step = check_subgraph(judge, body, 2);
  const size_t carried = step.outputs().size();
  require(carried >= judge.output_count() && carried <= step.inputs().size(), body, " has ", carried,
          " outputs, but needs from WHILE's ", judge.output_count(), " to its own ", step.inputs().size(), " inputs");
  check_results(judge, body, step);
  for (size_t i = 0; i < carried; ++i) {
    if (is_compatible(input_type(step, i), output_type(step, i))) continue;
    fail(ErrorKind::kInvalid, body, " turns input ", i, " from ", describe(input_type(step, i)), " into ",
         describe(output_type(step, i)));
  }
}

}  // namespace

void add_control(Table& table) {
  const auto subgraph = [](std::string_view name) { return Spec(name, Kind::kSubgraph, one_of<OperandCode::kModel>); };
  const Spec inputs = tensor("inputs", as_anything).repeated();
  const Spec outputs = tensor("outputs", as_anything).repeated();
  table.add(Op::kIf, "IF", 4, Takes())
      .form({tensor("condition", one_of<kBool8>), subgraph("then_branch"), subgraph("else_branch"), inputs.trailing(1)},
            {outputs})
      .rule(check_if);
  table.add(Op::kWhile, "WHILE", 4, Takes())
      .form({subgraph("condition"), subgraph("body"), inputs}, {outputs})
      .rule(check_while);
  table.add(Op::kOpaque, "OPAQUE", kNoLevel, Takes()).form({inputs.trailing(1)}, {outputs.trailing(1)});
  table.add(Op::kOem, "OEM_OPERATION", 1, Takes())
      .form({tensor("inputs", as_vendors).repeated()}, {tensor("outputs", as_vendors).repeated()});
}

}  // namespace nnshim::nnapi::table
