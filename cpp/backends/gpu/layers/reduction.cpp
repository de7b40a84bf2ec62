#include "backends/gpu/layers/layers.h"

namespace nnshim::gpu {
namespace {

// The middle axis of a tensor whose rows hold `row` elements, as the shaders in lines.glsl walk it.
struct Lines {
  Lines(const AxisSplit& split, int64_t row)
      : is_along_row(split.inner == 1),
        width(is_along_row ? split.length : row),
        length(split.length),
        quads(is_along_row ? quads_in(length) : length),
        inner(is_along_row ? 1 : split.inner / width * quads_in(width)),
        tasks(split.outer * inner) {}

  int64_t reduced_width() const { return is_along_row ? 1 : width; }

  Call call(const Lowering& lowering, const char* shader, std::vector<DeviceTensor> inputs, int kind, float factor,
            float epsilon = 0) const {
    const LinesInfo info{static_cast<int>(quads),
                         static_cast<int>(inner),
                         static_cast<int>(width),
                         static_cast<float>(length),
                         factor,
                         epsilon};
    // Members that walk a row together read neighbouring quads, which is worth a team however many rows there are.
    const int team_size = lowering.team_size(is_along_row ? 1 : tasks, quads);
    return {.shader = shader,
            .inputs = std::move(inputs),
            .own = bytes_of(info),
            .options = {kind, is_along_row ? 1 : 0},
            .tasks = tasks,
            .team_size = team_size,
            .macs = tasks * quads * kQuad};
  }

  bool is_along_row;
  int64_t width;
  int64_t length;
  int64_t quads;
  int64_t inner;
  int64_t tasks;
};

std::optional<Choice> refusal(NodeView node, std::span<const AxisSplit> splits) {
  if (is_integer(node.input(0).dtype)) return decline("no shader computes in int32");
  for (const AxisSplit& split : splits) {
    if (Lines(split, 1).quads > kMostTeamTurns) return decline("a line of ", split.length, " elements is too long");
  }
  return std::nullopt;
}

Choice fold(NodeView node, const std::vector<AxisSplit>& splits, int how, float factor) {
  if (const std::optional<Choice> refused = refusal(node, splits)) return *refused;
  return {[=](Lowering& lowering) {
    Lines lines(splits[0], node.input(0).shape.innermost());
    const ValueId input = node.node().inputs[0];
    const bool is_one_pass = splits.size() == 1 && how != kFoldArgMax;
    if (const auto steps = is_one_pass ? lowering.take_steps(input, lines.width) : std::nullopt) {
      Call call = lines.call(lowering, "reduce", {}, how, factor);
      call.options[2] = 1;  // kStepsComeFirst
      lowering.add(call, *steps, lowering.define(node.node().outputs[0], lines.reduced_width()));
      return;
    }
    DeviceTensor from = lowering.tensor(input, lines.width);
    for (const AxisSplit& next : std::span(splits).subspan(1)) {
      const DeviceTensor to =
          lowering.allocate({.elements = from.elements / lines.length, .width = lines.reduced_width()});
      lowering.add(lines.call(lowering, "reduce", {from}, how, 1), to);
      from = to;
      lines = Lines(next, to.width);
    }
    lowering.add_fused(lines.call(lowering, "reduce", {from}, how, factor), node.node().outputs[0],
                       lines.reduced_width());
  }};
}

// One pass for each run of neighbouring axes, from the innermost out.
Choice choose(const Reduce& layer, NodeView node) {
  const Shape& shape = node.input(0).shape;
  const AxisSet reduced = reduced_axes(layer, shape);
  std::vector<AxisSplit> splits;
  int64_t inner = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (!reduced[axis] || shape[axis] == 1) {
      inner *= shape[axis];
      continue;
    }
    if (splits.empty() || splits.back().inner != inner) splits.push_back({.inner = inner});
    splits.back().length *= shape[axis];
    splits.back().outer = shape.elements(0, axis);
  }
  if (splits.empty()) splits.push_back({.inner = inner});
  return select_fold(node, splits, layer.operation);
}

Choice choose(const ArgMinMax& layer, NodeView node) {
  if (node.output().dtype != DType::kInt32) return decline("the indices are not int32");
  return fold(node, {split_at(node.input(0).shape, layer.axis)}, kFoldArgMax, layer.extreme == Extreme::kMax ? 1 : -1);
}

struct Norm {
  int kind;
  float beta = 1;
  float epsilon = 0;
  std::function<void(Epilogue&)> add_affine = nullptr;
};

Choice normalize(NodeView node, const AxisSplit& split, const Norm& norm) {
  if (const std::optional<Choice> refused = refusal(node, {&split, 1})) return *refused;
  return {[=](Lowering& lowering) {
    const Lines lines(split, node.input(0).shape.innermost());
    const DeviceTensor input = lowering.tensor(node.node().inputs[0], lines.width);
    const Call call = lines.call(lowering, "normalize", {input}, norm.kind, norm.beta, norm.epsilon);
    Epilogue epilogue = lowering.epilogue(call, lines.width);
    if (norm.add_affine) norm.add_affine(epilogue);
    lowering.add_fused(call, epilogue, node.node().outputs[0]);
  }};
}

Choice choose(const Softmax& layer, NodeView node) {
  return normalize(node, split_at(node.input(0).shape, layer.axis), {.kind = kNormSoftmax, .beta = layer.beta});
}

Choice choose(const LogSoftmax& layer, NodeView node) {
  return normalize(node, split_at(node.input(0).shape, layer.axis), {.kind = kNormLogSoftmax, .beta = layer.beta});
}

Choice choose(const L2Normalization& layer, NodeView node) {
  return normalize(node, split_at_channels(node.input(0).shape, layer.layout),
                   {.kind = kNormL2, .epsilon = layer.epsilon});
}

Choice choose(const InstanceNormalization& layer, NodeView node) {
  const auto affine = [layer](Epilogue& epilogue) {
    epilogue.step(kOpLinear, {epilogue.last()}, layer.gamma, layer.beta);
  };
  return normalize(node, split_at_pixels(node.input(0).shape, layer.layout),
                   {.kind = kNormStandard, .epsilon = layer.epsilon, .add_affine = affine});
}

Choice normalize_rows(NodeView node, int kind, float epsilon) {
  const auto affine = [node](Epilogue& epilogue) {
    for (const auto& [input, operation] : {std::pair(1, kOpMul), std::pair(2, kOpAdd)}) {
      if (node.has_input(input))
        epilogue.step(operation, {epilogue.last(), epilogue.read_row(node.node().inputs[input])});
    }
  };
  return normalize(node, split_at(node.input(0).shape, -1), {.kind = kind, .epsilon = epsilon, .add_affine = affine});
}

Choice choose(const LayerNorm& layer, NodeView node) { return normalize_rows(node, kNormStandard, layer.epsilon); }
Choice choose(const RmsNorm& layer, NodeView node) { return normalize_rows(node, kNormRms, layer.epsilon); }

}  // namespace

Choice select_fold(NodeView node, const std::vector<AxisSplit>& splits, ReduceOperation operation) {
  const bool picks = operation == ReduceOperation::kMax || operation == ReduceOperation::kMin;
  const bool stays_bool = picks && node.input(0).dtype == DType::kBool;
  if (is_integer(node.output().dtype) || (node.output().dtype == DType::kBool && !stays_bool)) {
    return decline("no shader computes in ", node.output().dtype);
  }
  const double share = static_cast<double>(node.output().elements()) / static_cast<double>(node.input(0).elements());
  switch (operation) {
    case ReduceOperation::kMax: return fold(node, splits, kFoldMax, 1);
    case ReduceOperation::kMin: return fold(node, splits, kFoldMin, 1);
    case ReduceOperation::kProd: return fold(node, splits, kFoldProduct, 1);
    case ReduceOperation::kMean: return fold(node, splits, kFoldSum, static_cast<float>(share));
    case ReduceOperation::kSum: break;
  }
  return fold(node, splits, kFoldSum, 1);
}

std::optional<Choice> select_reduction(NodeView node) {
  std::optional<Choice> choice;
  node.layer().visit(
      Family<Reduce, ArgMinMax, Softmax, LogSoftmax, L2Normalization, InstanceNormalization, LayerNorm, RmsNorm>{},
      [&](const auto& layer) { choice = choose(layer, node); });
  return choice;
}

}  // namespace nnshim::gpu
