// Signatures of the operations that multiply by weights.
#include "nnapi/table/table.h"

namespace nnshim::nnapi::table {
namespace {

constexpr CodeSet kWeights8 = kQuant8 | kSymm8 | kPerChannel;

// With float32 data these make a dynamic-range operation, which may round that data to 8 bits as it runs.
constexpr CodeSet kDynamicRangeWeights = {kSymm8, kPerChannel, kSymm4};

Choice as_filter(OperandCode data) {
  if (kFloat.has(data)) return {data, {}, data == kF32 ? kDynamicRangeWeights : CodeSet{}};
  return {data == kSymm16 ? kI8 : data, kPerChannel, kWeights8};
}

Choice as_weights(OperandCode data) {
  const Choice filter = as_filter(data);
  return {filter.usual, {}, filter.beyond_nnapi};
}

Choice as_bias(OperandCode data) { return kFloat.has(data) ? as_data(data) : as_index(data); }

// TFLite also mixes 8-bit and 16-bit operands in one product.
Choice as_factor(OperandCode data) { return {data, {}, kQuantized.has(data) ? kQuantized : CodeSet{}}; }

Choice as_right_factor(OperandCode data) { return data == kF32 ? as_filter(data) : as_factor(data); }

Spec bias(Phase phase = Phase::kCompiling) {
  return tensor("bias", as_bias).omittable_beyond_nnapi().quantized(Quantization::kBias).ranks(1, 1, phase);
}

List weighted_image(int channel_axis, Phase phase = Phase::kCompiling) {
  return {data().ranks(4, 4, phase), tensor("filter", as_filter).ranks(4, 4, phase).channels_along(channel_axis),
          bias()};
}

void check_multiplier(Judge& judge) {
  const Placed result = judge.output();
  const float product = judge.input(0).type.scale * judge.input(1).type.scale;
  if (result.type.code != kU8 || result.type.scale > product) return;
  judge.note("multiplier", 3, [&] {
    return finding(result, str("scale ", result.type.scale),
                   str("before feature level 3 it must be above the input's scale times the weights', ", product),
                   "widen the output's range");
  });
}

void check_depthwise(Judge& judge) {
  check_multiplier(judge);
  const Placed filter = judge.input(1);
  if (filter.rank() != 4 || may_match(filter.type, {.shape = Shape{1, kUnknownDim, kUnknownDim, kUnknownDim}})) return;
  const auto describe = [&] {
    return finding(filter, str(filter.type), "a depthwise filter has shape [1, height, width, channels]");
  };
  judge.note("depthwise", kNoLevel, describe, Phase::kCompiling);
}

void check_fully_connected(Judge& judge) {
  check_multiplier(judge);
  const Placed input = judge.input(0);
  const Placed weights = judge.input(1);
  const Placed offsets = judge.input(2);
  if (weights.rank() != 2) return;
  const int64_t units = (*weights.type.shape)[0];
  const int64_t depth = (*weights.type.shape)[1];
  require(!input.type.is_static() || depth <= 0 || input.type.shape->elements() % depth == 0, input, " is ", input.type,
          ": it does not divide into rows of ", depth, ", as the weights take");
  require(offsets.operand.lifetime == Lifetime::kOmitted || offsets.rank() != 1 ||
              may_match(offsets.type, {.shape = Shape{units}}),
          offsets, " is ", offsets.type, ": the weights have ", units, " units");
}

void check_same_batches(Judge& judge) {
  const auto batches = [](OperandType type) {
    for (int i = 0; i < 2 && type.shape && type.shape->rank() > 0; ++i) type.shape->erase(type.shape->rank() - 1);
    return type;
  };
  const Placed b = judge.input(1);
  if (may_match(batches(judge.input(0).type), batches(b.type))) return;
  const auto describe = [&] {
    return finding(b, str(b.type), "BATCH_MATMUL does not broadcast",
                   "tile the inputs to the same batches, or use FULLY_CONNECTED for constant weights");
  };
  judge.note("same-batches", kNoLevel, describe, Phase::kNever);
}

}  // namespace

void add_linear(Table& table) {
  const Takes reals = Takes(kFloat | kQuant8).beyond(kSymm16);
  const List result = {output()};
  const List pads = explicit_padding() + strides();
  const List scheme = List{padding()} + strides();
  const List dilation = {integer("dilation_width").defaults_to(1).trailing(3),
                         integer("dilation_height").defaults_to(1)};
  const List options = List{activation(), nchw().trailing(3)} + dilation;
  const List multiplier = {integer("depth_multiplier").defaults_to(1)};
  const List groups = {integer("groups")};
  const List ending = {activation(), nchw()};
  const List grouped_ending = ending + List{integer("dilation_width").defaults_to(1).trailing(kNoLevel),
                                            integer("dilation_height").defaults_to(1)};

  table.add(Op::kConv2d, "CONV_2D", 1, reals)
      .form("explicit padding", weighted_image(0, Phase::kBuilding) + pads + options, result)
      .form("implicit padding", weighted_image(0, Phase::kBuilding) + scheme + options, result)
      .rule(check_multiplier);
  table.add(Op::kDepthwiseConv2d, "DEPTHWISE_CONV_2D", 1, reals)
      .form("explicit padding", weighted_image(3) + pads + multiplier + options, result)
      .form("implicit padding", weighted_image(3) + scheme + multiplier + options, result)
      .rule(check_depthwise);
  table.add(Op::kGroupedConv2d, "GROUPED_CONV_2D", 3, reals)
      .form("explicit padding", weighted_image(0) + pads + groups + grouped_ending, result)
      .form("implicit padding", weighted_image(0) + scheme + groups + grouped_ending, result);
  table.add(Op::kTransposeConv2d, "TRANSPOSE_CONV_2D", 3, reals)
      .form("explicit padding", weighted_image(0) + pads + ending, result)
      .form("implicit padding", weighted_image(0) + List{integers("output_shape")} + scheme + ending, result);
  table.add(Op::kConv3d, "CONV_3D", kNoLevel, reals)
      .form(List{data(), tensor("filter", as_filter).channels_along(4), tensor("bias", as_bias).omittable()} + scheme +
                List{integer("stride_depth").defaults_to(1), activation(), integer("dilation_width").defaults_to(1),
                     integer("dilation_height").defaults_to(1), integer("dilation_depth").defaults_to(1)},
            result);
  table.add(Op::kFullyConnected, "FULLY_CONNECTED", 1, reals)
      .form({data().ranks(2, 4), tensor("weights", as_weights).ranks(2, 2).channels_along(0), bias(Phase::kBuilding),
             activation()},
            {output(as_factor)})
      .rule(check_fully_connected);
  table.add(Op::kBatchMatmul, "BATCH_MATMUL", 6, Takes(kFloat | kI8 | kI32).beyond(kNumber))
      .form({data("a").ranks(2, 4, Phase::kCompiling), tensor("b", as_right_factor).ranks(2, 4, Phase::kCompiling),
             flag("adjoint_a"), flag("adjoint_b")},
            {output(as_factor)})
      .rule(check_same_batches);
}

}  // namespace nnshim::nnapi::table
