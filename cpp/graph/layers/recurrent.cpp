#include "graph/layers/recurrent.h"

#include <cmath>

#include "graph/layers/expect.h"

namespace nnshim {
namespace {

using namespace lstm;

constexpr std::array<std::string_view, kInputCount> kInputNames = {"the input",
                                                                   "the output state",
                                                                   "the cell state",
                                                                   "the input-to-input weights",
                                                                   "the input-to-forget weights",
                                                                   "the input-to-cell weights",
                                                                   "the input-to-output weights",
                                                                   "the recurrent-to-input weights",
                                                                   "the recurrent-to-forget weights",
                                                                   "the recurrent-to-cell weights",
                                                                   "the recurrent-to-output weights",
                                                                   "the cell-to-input weights",
                                                                   "the cell-to-forget weights",
                                                                   "the cell-to-output weights",
                                                                   "the input gate's bias",
                                                                   "the forget gate's bias",
                                                                   "the cell gate's bias",
                                                                   "the output gate's bias",
                                                                   "the projection weights",
                                                                   "the projection bias",
                                                                   "the input gate's layer norm weights",
                                                                   "the forget gate's layer norm weights",
                                                                   "the cell gate's layer norm weights",
                                                                   "the output gate's layer norm weights"};

constexpr bool is_matrix(size_t input) {
  return (input >= kInputToInputWeights && input <= kRecurrentToOutputWeights) || input == kProjectionWeights;
}

constexpr bool is_bias(size_t input) {
  return (input >= kInputGateBias && input <= kOutputGateBias) || input == kProjectionBias;
}

void check_clips(float cell, float projection) {
  require(cell >= 0 && projection >= 0, "the clips are ", cell, " and ", projection, ", expected 0 or more");
}

// Checks that exactly the weights that `features` call for are there, and gives the shapes of the output state, the
// cell state and the output.
Shapes lstm_shapes(const LstmFeatures& features, Inputs inputs, int rank, bool time_major = false,
                   size_t output_state = kOutputState, size_t cell_state = kCellState) {
  require(inputs.size() <= kInputCount, "has ", inputs.size(), " inputs, expected at most ", size_t{kInputCount});
  for (size_t input = 0; input < kInputCount; ++input) {
    const bool is_required = features.uses(input) && input != kProjectionBias;
    require(inputs.has(input) || !is_required, "lacks ", kInputNames[input]);
    require(!inputs.has(input) || features.uses(input), "has ", kInputNames[input],
            ", but not all that goes with them");
  }

  Shape output = expect_rank(kInputNames[kInput], inputs[kInput], rank);
  const int64_t batches = Sequence(output, time_major).batches;
  const int64_t input_size = output.innermost();
  const int64_t units = expect_rank(kInputNames[kInputToOutputWeights], inputs[kInputToOutputWeights], 2)[0];
  const int64_t output_size =
      features.projection ? expect_rank(kInputNames[kProjectionWeights], inputs[kProjectionWeights], 2)[0] : units;
  require(input_size > 0 && units > 0 && output_size > 0, "has ", input_size, " inputs, ", units, " units and ",
          output_size, " outputs, expected at least one of each");

  const auto expect = [&](size_t input, const Shape& shape) {
    if (inputs.has(input)) expect_shape(kInputNames[input], inputs[input], shape);
  };
  for (const Gate gate : kGates) {
    expect(input_weights(gate), {units, input_size});
    expect(recurrent_weights(gate), {units, output_size});
    for (const size_t input : {peephole_weights(gate), bias(gate), norm_weights(gate)}) expect(input, {units});
  }
  expect(kProjectionWeights, {output_size, units});
  expect(kProjectionBias, {output_size});
  expect_shape(kInputNames[kOutputState], inputs[output_state], {batches, output_size});
  expect_shape(kInputNames[kCellState], inputs[cell_state], {batches, units});

  output[rank - 1] = output_size;
  return {inputs[output_state].shape, inputs[cell_state].shape, output};
}

Shapes float_lstm_shapes(const Lstm& cell, Inputs inputs, int rank, bool time_major) {
  as_layer(cell.activation);
  check_clips(cell.cell_clip, cell.projection_clip);
  return lstm_shapes(cell.features, inputs, rank, time_major);
}

void check_scale(std::string_view name, float scale) {
  require(scale > 0 && std::isfinite(scale), name, " is ", scale, ", expected a positive number");
}

Shapes integer_lstm_shapes(const QLstm& cell, Inputs inputs, int rank, bool time_major) {
  check_clips(cell.cell_clip, cell.projection_clip);
  Shapes shapes = lstm_shapes(cell.features, inputs, rank, time_major);

  expect_dtype(kInputNames[kInput], inputs[kInput], DType::kQInt8);
  expect_dtype(kInputNames[kOutputState], inputs[kOutputState], DType::kQInt8);
  for (size_t input = kCellState; input < kInputCount; ++input) {
    const DType dtype = is_matrix(input) ? DType::kQSymm8 : is_bias(input) ? DType::kInt32 : DType::kQSymm16;
    if (!inputs.has(input)) continue;
    const TensorType& type = inputs[input];
    const bool is_symmetric_in_effect = is_matrix(input) && type.dtype == DType::kQInt8 && type.zero_point == 0;
    expect_dtype(kInputNames[input], type, is_symmetric_in_effect ? type.dtype : dtype);
  }

  // The fixed-point tanh takes up to six integer bits.
  const float cell_scale = inputs[kCellState].scale;
  const float exponent = std::round(std::log2(cell_scale));
  require(std::abs(std::log2(cell_scale) - exponent) < 1e-3F && exponent >= -15 && exponent <= -9,
          "the cell state's scale is ", cell_scale, ", expected a power of two from 2^-15 to 2^-9");
  for (const Gate gate : kGates) {
    if (inputs.has(norm_weights(gate))) check_scale("a gate's intermediate scale", cell.gate_scales[gate]);
  }
  check_scale("the hidden state's scale", cell.hidden_scale);
  require(cell.hidden_zero_point >= INT8_MIN && cell.hidden_zero_point <= INT8_MAX, "the hidden state's zero point is ",
          cell.hidden_zero_point, ", expected an int8");
  return shapes;
}

}  // namespace

Activation as_layer(CellActivation activation) {
  switch (activation) {
    case CellActivation::kNone: return {ActivationFunction::kLinear, 1, 0};
    case CellActivation::kRelu: return {ActivationFunction::kRelu};
    case CellActivation::kRelu1: return {ActivationFunction::kBoundedRelu, 1, -1};
    case CellActivation::kRelu6: return {ActivationFunction::kBoundedRelu, 6, 0};
    case CellActivation::kTanh: return {ActivationFunction::kTanh, 1, 1};
    case CellActivation::kSigmoid: return {ActivationFunction::kSigmoid};
    case CellActivation::kSignBit: break;
  }
  fail(ErrorKind::kInvalid, "activation ", activation, " is not one for a recurrent cell");
}

bool LstmFeatures::uses(size_t input) const {
  switch (input) {
    case kInputToInputWeights:
    case kRecurrentToInputWeights:
    case kInputGateBias: return !cifg;
    case kCellToInputWeights: return peephole && !cifg;
    case kCellToForgetWeights:
    case kCellToOutputWeights: return peephole;
    case kProjectionWeights:
    case kProjectionBias: return projection;
    case kInputLayerNormWeights: return layer_norm && !cifg;
    case kForgetLayerNormWeights:
    case kCellLayerNormWeights:
    case kOutputLayerNormWeights: return layer_norm;
    default: return input < kInputCount;
  }
}

Shapes infer(const Lstm& layer, Inputs inputs) {
  Shapes shapes = float_lstm_shapes(layer, inputs, 2, false);
  const Shape& cell = inputs[kCellState].shape;
  shapes.insert(shapes.begin(), Shape{cell[0], cell[1] * (layer.features.cifg ? 3 : 4)});
  return shapes;
}

Shapes infer(const UnidirectionalSequenceLstm& layer, Inputs inputs) {
  return float_lstm_shapes(layer.cell, inputs, 3, layer.time_major);
}

Shapes infer(const QLstm& layer, Inputs inputs) { return integer_lstm_shapes(layer, inputs, 2, false); }

Shapes infer(const SequenceQLstm& layer, Inputs inputs) {
  return integer_lstm_shapes(layer.cell, inputs, 3, layer.time_major);
}

Shapes infer(const QuantizedLstm& /*layer*/, Inputs inputs) {
  const Shapes shapes =
      lstm_shapes(QuantizedLstm::kFeatures, inputs, 2, false, QuantizedLstm::kOutputState, QuantizedLstm::kCellState);
  expect_dtype(kInputNames[kInput], inputs[kInput], DType::kQUInt8);
  expect_dtype(kInputNames[kOutputState], inputs[QuantizedLstm::kOutputState], DType::kQUInt8);
  expect_dtype(kInputNames[kCellState], inputs[QuantizedLstm::kCellState], DType::kQSymm16);
  for (size_t input = kInputToInputWeights; input < kInputCount; ++input) {
    if (!inputs.has(input)) continue;
    expect_dtype(kInputNames[input], inputs[input], is_bias(input) ? DType::kInt32 : DType::kQUInt8);
    require(is_bias(input) || same_encoding(inputs[input], inputs[kInputToInputWeights]), kInputNames[input], " are ",
            inputs[input], ", expected the scale and zero point of ", inputs[kInputToInputWeights]);
  }
  return {shapes[1], shapes[2]};
}

Shapes infer(const SequenceRnn& layer, Inputs inputs) {
  inputs.expect(SequenceRnn::kInputCount);
  as_layer(layer.activation);
  Shape output = expect_rank("the input", inputs[SequenceRnn::kInput], 3);
  const int64_t units = expect_rank("the weights", inputs[SequenceRnn::kWeights], 2)[0];
  require(output[2] > 0 && units > 0, "has ", output[2], " inputs and ", units,
          " units, expected at least one of each");
  expect_shape("the weights", inputs[SequenceRnn::kWeights], {units, output[2]});
  expect_shape("the recurrent weights", inputs[SequenceRnn::kRecurrentWeights], {units, units});
  expect_shape("the bias", inputs[SequenceRnn::kBias], {units});
  expect_shape("the state", inputs[SequenceRnn::kState], {Sequence(output, layer.time_major).batches, units});
  output[2] = units;
  return {inputs[SequenceRnn::kState].shape, output};
}

}  // namespace nnshim
