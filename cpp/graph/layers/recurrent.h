// Layers that carry state from step to step. State goes in as inputs and comes out as outputs.
#pragma once

#include "graph/layers/common.h"
#include "graph/layers/elementwise.h"

namespace nnshim {

// The codes of NNAPI, TFLite and Arm NN alike. SignBit only holds its place.
enum class CellActivation : uint32_t { kNone, kRelu, kRelu1, kRelu6, kTanh, kSignBit, kSigmoid };
constexpr auto names(CellActivation /*tag*/) {
  return std::array{"None", "Relu", "Relu1", "Relu6", "Tanh", "SignBit", "Sigmoid"};
}

// Throws on SignBit or an unknown code.
Activation as_layer(CellActivation activation);

namespace lstm {

// Every LSTM takes its inputs in this order, with those that it lacks left out.
enum Input : uint8_t {
  kInput,        // [batches, input size]; a sequence has a time axis too
  kOutputState,  // [batches, output size]
  kCellState,    // [batches, units]

  kInputToInputWeights,  // [units, input size]
  kInputToForgetWeights,
  kInputToCellWeights,
  kInputToOutputWeights,
  kRecurrentToInputWeights,  // [units, output size]
  kRecurrentToForgetWeights,
  kRecurrentToCellWeights,
  kRecurrentToOutputWeights,
  kCellToInputWeights,  // [units]
  kCellToForgetWeights,
  kCellToOutputWeights,
  kInputGateBias,  // [units]
  kForgetGateBias,
  kCellBias,
  kOutputGateBias,
  kProjectionWeights,      // [output size, units]
  kProjectionBias,         // [output size]; optional even with a projection
  kInputLayerNormWeights,  // [units]
  kForgetLayerNormWeights,
  kCellLayerNormWeights,
  kOutputLayerNormWeights,

  kInputCount
};

// Layer norm adds it to the variance.
inline constexpr float kNormEpsilon = 1e-8F;

enum Gate : uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate };
inline constexpr std::array kGates = {kInputGate, kForgetGate, kCellGate, kOutputGate};

constexpr size_t input_weights(Gate gate) { return size_t{kInputToInputWeights} + gate; }
constexpr size_t recurrent_weights(Gate gate) { return size_t{kRecurrentToInputWeights} + gate; }
constexpr size_t bias(Gate gate) { return size_t{kInputGateBias} + gate; }
constexpr size_t norm_weights(Gate gate) { return size_t{kInputLayerNormWeights} + gate; }
// The cell gate has none: it gets an index past the last input.
constexpr size_t peephole_weights(Gate gate) {
  return std::array{kCellToInputWeights, kCellToForgetWeights, kInputCount, kCellToOutputWeights}[gate];
}

}  // namespace lstm

// Which of the optional weights an LSTM has.
struct LstmFeatures {
  bool cifg = true;  // the input gate is 1 minus the forget gate, and has no weights
  bool peephole = false;
  bool projection = false;
  bool layer_norm = false;

  // Whether an LSTM with these features reads one of lstm::Input.
  bool uses(size_t input) const;

  static void fields(auto& self, auto&& visit) {
    visit("cifg", self.cifg);
    visit("peephole", self.peephole);
    visit("projection", self.projection);
    visit("layer_norm", self.layer_norm);
  }
};

// One step. Outputs: scratch (zeros), output state, cell state, output. A clip of 0 is none.
struct Lstm {
  static constexpr std::string_view kName = "Lstm";

  CellActivation activation = CellActivation::kNone;
  float cell_clip = 0;
  float projection_clip = 0;
  LstmFeatures features = {};

  static void fields(auto& self, auto&& visit) {
    visit("activation", self.activation);
    visit("cell_clip", self.cell_clip);
    visit("projection_clip", self.projection_clip);
    LstmFeatures::fields(self.features, visit);
  }
};
Shapes infer(const Lstm& layer, Inputs inputs);

// Outputs: the last output state, the last cell state, every step's output.
struct UnidirectionalSequenceLstm {
  static constexpr std::string_view kName = "UnidirectionalSequenceLstm";

  Lstm cell = {};
  bool time_major = false;

  static void fields(auto& self, auto&& visit) {
    Lstm::fields(self.cell, visit);
    visit("time_major", self.time_major);
  }
};
Shapes infer(const UnidirectionalSequenceLstm& layer, Inputs inputs);

// One step in integers: int8 activations and weights, and an int16 cell state whose scale is a power of two.
// Outputs: output state, cell state, output.
struct QLstm {
  static constexpr std::string_view kName = "QLstm";

  LstmFeatures features = {};
  float cell_clip = 0;
  float projection_clip = 0;
  std::array<float, 4> gate_scales = {};  // of each lstm::Gate's sum ahead of layer norm; unused without it
  int32_t hidden_zero_point = 0;          // of what goes into the projection, or out if there is none
  float hidden_scale = 0;

  static void fields(auto& self, auto&& visit) {
    LstmFeatures::fields(self.features, visit);
    visit("cell_clip", self.cell_clip);
    visit("projection_clip", self.projection_clip);
    visit("input_gate_scale", self.gate_scales[lstm::kInputGate]);
    visit("forget_gate_scale", self.gate_scales[lstm::kForgetGate]);
    visit("cell_gate_scale", self.gate_scales[lstm::kCellGate]);
    visit("output_gate_scale", self.gate_scales[lstm::kOutputGate]);
    visit("hidden_zero_point", self.hidden_zero_point);
    visit("hidden_scale", self.hidden_scale);
  }
};
Shapes infer(const QLstm& layer, Inputs inputs);

// Outputs: the last output state, the last cell state, every step's output.
struct SequenceQLstm {
  static constexpr std::string_view kName = "SequenceQLstm";
  static constexpr bool kExtension = true;

  QLstm cell = {};
  bool time_major = false;

  static void fields(auto& self, auto&& visit) {
    QLstm::fields(self.cell, visit);
    visit("time_major", self.time_major);
  }
};
Shapes infer(const SequenceQLstm& layer, Inputs inputs);

// One step on uint8 activations in [-1, 1), with an int16 cell state in [-16, 16), all four gates and nothing optional.
// As in the file, and unlike in the other LSTMs, input 1 is the cell state and input 2 the output state.
// Outputs: cell state, output.
//
// The weights' names mislead. Android and Arm NN both multiply [recurrent weights, input weights], side by side, by
// [input, output state], and the conformance cases demand it.
struct QuantizedLstm {
  static constexpr std::string_view kName = "QuantizedLstm";
  static constexpr size_t kCellState = 1;
  static constexpr size_t kOutputState = 2;
  static constexpr LstmFeatures kFeatures = {.cifg = false};

  bool rounds_once = false;  // a gate's sum, as LiteRT does; NNAPI rounds it twice, and so does a file's layer

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const QuantizedLstm& layer, Inputs inputs);

// Outputs: the last state, every step's output.
struct SequenceRnn {
  static constexpr std::string_view kName = "SequenceRnn";
  static constexpr bool kExtension = true;
  enum Input : uint8_t { kInput, kWeights, kRecurrentWeights, kBias, kState, kInputCount };

  CellActivation activation = CellActivation::kNone;
  bool time_major = false;

  static void fields(auto& self, auto&& visit) {
    visit("activation", self.activation);
    visit("time_major", self.time_major);
  }
};
Shapes infer(const SequenceRnn& layer, Inputs inputs);

// The rows of a recurrent layer's input or output. Rank 2 is a single step.
struct Sequence {
  Sequence(const Shape& shape, bool is_time_major)
      : steps(shape.rank() == 2 ? 1 : shape[is_time_major ? 0 : 1]),
        batches(shape[shape.rank() == 3 && is_time_major ? 1 : 0]),
        time_major(is_time_major) {}

  int64_t row(int64_t step, int64_t batch) const { return time_major ? step * batches + batch : batch * steps + step; }

  int64_t steps;
  int64_t batches;
  bool time_major;
};

using RecurrentLayers = Family<Lstm, UnidirectionalSequenceLstm, QLstm, SequenceQLstm, QuantizedLstm, SequenceRnn>;

}  // namespace nnshim
