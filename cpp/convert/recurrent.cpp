#include <algorithm>
#include <array>

#include "base/function_ref.h"
#include "convert/families.h"
#include "convert/operands.h"
#include "graph/layers/expect.h"

namespace nnshim {
namespace {

using namespace lstm;
using Values = std::vector<ValueId>;

CellActivation read_activation(OperationReader& op) {
  const auto activation = static_cast<CellActivation>(op.integer());
  as_layer(activation);
  return activation;
}

// Reads the last operand of RNN or SVDF, which is optional, and applies it.
ValueId activate(OperationReader& op, ValueId value) {
  const CellActivation activation = op.skip_if_absent() ? CellActivation::kNone : read_activation(op);
  return activation == CellActivation::kNone ? value : op.add(as_layer(activation), {value}, op.type(value));
}

// Along the last axis.
ValueId join(OperationReader& op, ValueId a, ValueId b) {
  return op.add(Concat{static_cast<uint32_t>(op.shape(a).rank() - 1)}, {a, b}, op.type(a));
}

// Adds a layer whose outputs are all of the operation's one type.
Values add_uniform(OperationReader& op, Layer layer, Values inputs, size_t outputs) {
  return op.add_node(std::move(layer), std::move(inputs), std::vector(outputs, op.output_element()));
}

// As many of them as the operation asks for.
void set_outputs(OperationReader& op, const Values& values) {
  require(op.output_count() <= values.size(), "has ", op.output_count(), " outputs, expected at most ", values.size());
  for (size_t i = 0; i < op.output_count(); ++i) op.set_output(i, values[i]);
}

// Some clients leave a tensor out by giving it no elements.
ValueId optional_weights(OperationReader& op) {
  const ValueId value = op.optional_tensor();
  return value == kNone || op.shape(value).elements() == 0 ? kNone : value;
}

// An LSTM's inputs, gathered from wherever its operation keeps them.
struct LstmOperands {
  Values values = Values(kInputCount, kNone);

  void read(OperationReader& op, Input first, Input last) {
    for (size_t input = first; input <= last; ++input) {
      values[input] = input <= kCellState ? op.tensor() : optional_weights(op);
    }
  }
  void read_weights(OperationReader& op) { read(op, kInputToInputWeights, kProjectionBias); }
  void read_states(OperationReader& op) { read(op, kOutputState, kCellState); }
  void read_norms(OperationReader& op) { read(op, kInputLayerNormWeights, kOutputLayerNormWeights); }

  // The first twenty operands of most LSTMs.
  static LstmOperands leading(OperationReader& op) {
    LstmOperands operands;
    operands.values[kInput] = op.tensor();
    operands.read_weights(op);
    operands.read_states(op);
    return operands;
  }

  // Drops what Android lets a model keep for an input gate that it does not have.
  LstmFeatures settle_features() {
    const auto has = [&](Input input) { return values[input] != kNone; };
    const LstmFeatures features = {.cifg = !has(kInputToInputWeights),
                                   .peephole = has(kCellToOutputWeights),
                                   .projection = has(kProjectionWeights),
                                   .layer_norm = has(kOutputLayerNormWeights)};
    if (features.cifg) values[kCellToInputWeights] = values[kInputLayerNormWeights] = kNone;
    return features;
  }
};

Lstm read_cell(OperationReader& op) {
  return {.activation = read_activation(op), .cell_clip = op.real(), .projection_clip = op.real()};
}

// Gives the last output state, the last cell state and the output.
Values add_sequence_lstm(OperationReader& op, Lstm cell, bool time_major, LstmOperands operands) {
  cell.features = operands.settle_features();
  return add_uniform(op, UnidirectionalSequenceLstm{cell, time_major}, std::move(operands.values), 3);
}

// One direction of a bidirectional operation.
struct Direction {
  Values& inputs;  // the layer's, with the sequence first
  size_t first_input_weights;
  Values auxiliary_weights;  // one for each of the weights from there on
};

// Runs a layer both ways along the sequence. `add(direction)` adds it, and gives its states and then its output.
//
// An auxiliary input with weights is just more columns of the input. One without is the backward direction's input.
void convert_both_ways(OperationReader& op, ValueId input, ValueId auxiliary, std::array<Direction, 2> directions,
                       bool time_major, bool merges, FunctionRef<Values(size_t direction)> add) {
  const auto is_given = [](ValueId value) { return value != kNone; };
  const Values& forward_weights = directions[0].auxiliary_weights;
  const bool is_cross_linked = std::any_of(forward_weights.begin(), forward_weights.end(), is_given);
  const Shape shape = expect_rank("the input", op.type(input), 3);
  require(is_given(auxiliary) || !is_cross_linked, "has auxiliary weights, but no auxiliary input");
  if (is_given(auxiliary)) {
    expect_shape("the auxiliary input", op.type(auxiliary), {shape[0], shape[1], op.shape(auxiliary).innermost()});
  }
  for (Direction& direction : directions) {
    for (size_t i = 0; i < direction.auxiliary_weights.size(); ++i) {
      ValueId& weights = direction.inputs[direction.first_input_weights + i];
      const ValueId extra = direction.auxiliary_weights[i];
      if (!is_given(weights)) continue;
      require(is_given(extra) == is_cross_linked, "has only some of its auxiliary weights");
      if (!is_cross_linked) continue;
      expect_shape("the auxiliary weights", op.type(extra), {op.shape(weights)[0], op.shape(auxiliary)[2]});
      weights = join(op, weights, extra);
    }
  }

  const ValueId axes = int32_constant(op, {1}, {time_major ? 0 : 1});
  const auto reverse = [&](ValueId sequence) { return op.add(Reverse{}, {sequence, axes}); };
  if (is_cross_linked) input = join(op, input, auxiliary);
  directions[0].inputs[0] = input;
  directions[1].inputs[0] = reverse(is_given(auxiliary) && !is_cross_linked ? auxiliary : input);
  const Values forward = add(0);
  const Values backward = add(1);

  Values outputs = {forward.back(), reverse(backward.back())};
  if (merges) outputs = {join(op, outputs[0], outputs[1])};
  const size_t sequences = outputs.size();
  for (const Values& results : {forward, backward}) outputs.insert(outputs.end(), results.begin(), results.end() - 1);
  require(op.output_count() == sequences || op.output_count() == outputs.size(), "has ", op.output_count(),
          " outputs, expected ", sequences, " or ", outputs.size(), " as merge_outputs is ", merges);
  set_outputs(op, outputs);
}

Values read_tensors(OperationReader& op, size_t count) {
  Values values(count);
  for (ValueId& value : values) value = op.tensor();
  return values;
}

Values read_auxiliary_weights(OperationReader& op, size_t count) {
  Values values(count);
  for (ValueId& value : values) value = optional_weights(op);
  return values;
}

}  // namespace

// One product serves the input and the state, so nothing is rounded between them.
void convert_rnn(OperationReader& op) {
  const Values in = read_tensors(op, SequenceRnn::kInputCount);
  const int64_t units = expect_rank("the weights", op.type(in[SequenceRnn::kWeights]), 2)[0];
  const Shape x = expect_rank("the input", op.type(in[SequenceRnn::kInput]), 2);
  expect_shape("the weights", op.type(in[SequenceRnn::kWeights]), {units, x[1]});
  expect_shape("the recurrent weights", op.type(in[SequenceRnn::kRecurrentWeights]), {units, units});
  expect_shape("the state", op.type(in[SequenceRnn::kState]), {x[0], units});

  const ValueId rows = join(op, in[SequenceRnn::kInput], in[SequenceRnn::kState]);
  const ValueId weights = join(op, in[SequenceRnn::kWeights], in[SequenceRnn::kRecurrentWeights]);
  const FullyConnected product = {true, true, op.is_constant(weights)};
  const ValueId state = activate(op, op.add(product, {rows, weights, in[SequenceRnn::kBias]}));
  set_outputs(op, {state, state});
}

void convert_sequence_rnn(OperationReader& op) {
  const Values inputs = read_tensors(op, SequenceRnn::kInputCount);
  const CellActivation activation = read_activation(op);
  const int64_t time_major = op.integer();
  require(time_major == 0 || time_major == 1, "time_major is ", time_major, ", expected 0 or 1");
  const Values results = add_uniform(op, SequenceRnn{activation, time_major == 1}, inputs, 2);
  set_outputs(op, {results[1], results[0]});
}

void convert_bidirectional_rnn(OperationReader& op) {
  std::array<Values, 2> inputs;
  const ValueId input = op.tensor();
  for (Values& direction : inputs) {
    direction = read_tensors(op, SequenceRnn::kInputCount - 1);
    direction.insert(direction.begin(), kNone);
  }
  const ValueId auxiliary = optional_weights(op);
  const std::array directions = {Direction{inputs[0], SequenceRnn::kWeights, read_auxiliary_weights(op, 1)},
                                 Direction{inputs[1], SequenceRnn::kWeights, read_auxiliary_weights(op, 1)}};
  const SequenceRnn layer = {read_activation(op), op.flag()};
  convert_both_ways(op, input, auxiliary, directions, layer.time_major, op.flag(),
                    [&](size_t direction) { return add_uniform(op, layer, inputs[direction], 2); });
}

// Each filter remembers its last responses to the input, and weighs them over time. A unit sums `rank` filters.
void convert_svdf(OperationReader& op) {
  const auto as_type = [&](ValueId value, const ElementType& type) {
    return value == kNone || op.type(value).dtype == type.dtype ? value : op.add(Cast{}, {value}, type);
  };
  const ElementType real = {DType::kFloat32};
  const ValueId x = as_type(op.tensor(), real);
  const ValueId feature_weights = as_type(op.tensor(), real);
  const ValueId time_weights = as_type(op.tensor(), real);
  const ValueId biases = as_type(optional_weights(op), real);
  const ValueId state = as_type(op.tensor(), real);
  const int64_t rank = op.integer();

  const int64_t batches = expect_rank("the input", op.type(x), 2)[0];
  const int64_t filters = expect_rank("the time weights", op.type(time_weights), 2)[0];
  const int64_t depth = op.shape(time_weights)[1];
  require(rank > 0 && filters % rank == 0, "rank ", rank, " does not divide ", filters, " filters");
  require(filters > 0 && depth > 0, "the time weights have shape ", op.shape(time_weights), ", and so no memory");
  expect_shape("the feature weights", op.type(feature_weights), {filters, op.shape(x)[1]});
  if (biases != kNone) expect_shape("the bias", op.type(biases), {filters / rank});
  // The specification's state has no slot for the newest response. Android's has one, and leaves it zero.
  const int64_t slots = op.shape(state) == Shape{batches, filters * (depth - 1)} ? depth - 1 : depth;
  expect_shape("the state", op.type(state), {batches, filters * slots});

  const auto window = [&](ValueId memory, uint32_t first) {
    const Shape size = {batches, filters, depth - 1};
    return op.add(Slice{{0, 0, first}, {size.begin(), size.end()}}, {memory}, real);
  };
  const FullyConnected product = {false, true, op.is_constant(feature_weights)};
  const ValueId newest = op.reshape(op.add(product, {x, feature_weights}, real), {batches, filters, 1});
  const ValueId memory = join(op, window(op.reshape(state, {batches, filters, slots}), 0), newest);
  const ValueId terms =
      op.add(ElementwiseBinary{BinaryOperation::kMul}, {memory, op.reshape(time_weights, {1, filters, depth})}, real);
  ValueId sums = op.add(Reduce{.axes = {2}}, {op.reshape(terms, {batches, filters / rank, rank * depth})}, real);
  if (biases != kNone)
    sums = op.add(ElementwiseBinary{BinaryOperation::kAdd}, {sums, op.reshape(biases, {1, filters / rank})}, real);

  ValueId next_state = window(memory, 1);
  if (slots == depth) next_state = op.add(Pad{{0, 0, 0, 0, 0, 1}}, {next_state}, real);
  op.set_output(0, as_type(op.reshape(next_state, op.shape(state)), op.output_element(0)));
  op.set_output(1, as_type(activate(op, sums), op.output_element(1)));
}

void convert_lstm(OperationReader& op) {
  LstmOperands operands = LstmOperands::leading(op);
  Lstm cell = read_cell(op);
  operands.read_norms(op);
  cell.features = operands.settle_features();
  finish(op, cell, operands.values);
}

void convert_sequence_lstm(OperationReader& op) {
  LstmOperands operands = LstmOperands::leading(op);
  const Lstm cell = read_cell(op);
  const bool time_major = op.flag();
  operands.read_norms(op);
  const Values results = add_sequence_lstm(op, cell, time_major, operands);
  set_outputs(op, {results[2], results[0], results[1]});
}

void convert_bidirectional_lstm(OperationReader& op) {
  std::array<LstmOperands, 2> operands;
  const ValueId input = op.tensor();
  for (LstmOperands& direction : operands) direction.read_weights(op);
  for (LstmOperands& direction : operands) direction.read_states(op);
  const ValueId auxiliary = optional_weights(op);
  const std::array directions = {Direction{operands[0].values, kInputToInputWeights, read_auxiliary_weights(op, 4)},
                                 Direction{operands[1].values, kInputToInputWeights, read_auxiliary_weights(op, 4)}};
  const Lstm cell = read_cell(op);
  const bool merges = op.flag();
  const bool time_major = op.flag();
  for (LstmOperands& direction : operands) direction.read_norms(op);
  convert_both_ways(op, input, auxiliary, directions, time_major, merges,
                    [&](size_t direction) { return add_sequence_lstm(op, cell, time_major, operands[direction]); });
}

// QUANTIZED_LSTM, and the same over a sequence.
void convert_quantized_lstm(OperationReader& op) {
  LstmOperands operands = LstmOperands::leading(op);
  operands.read_norms(op);
  QLstm cell = {.features = operands.settle_features()};
  for (float* clip : {&cell.cell_clip, &cell.projection_clip})
    *clip = op.skip_if_absent() ? 0 : std::max(op.real(), 0.0F);
  for (float& scale : cell.gate_scales) scale = op.real();
  cell.hidden_zero_point = static_cast<int32_t>(op.integer());
  cell.hidden_scale = op.real();
  finish(op, op.at_end() ? Layer(cell) : SequenceQLstm{cell, op.flag()}, operands.values);
}

void convert_quantized_16bit_lstm(OperationReader& op) {
  LstmOperands operands;
  operands.values[kInput] = op.tensor();
  operands.read(op, kInputToInputWeights, kRecurrentToOutputWeights);
  operands.read(op, kInputGateBias, kOutputGateBias);
  operands.values[QuantizedLstm::kCellState] = op.tensor();
  operands.values[QuantizedLstm::kOutputState] = op.tensor();
  finish(op, QuantizedLstm{.rounds_once = op.is_imported()}, operands.values);
}

}  // namespace nnshim
