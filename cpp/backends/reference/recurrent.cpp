#include "backends/reference/recurrent.h"

#include <algorithm>
#include <cmath>

#include "backends/reference/arithmetic.h"
#include "backends/reference/families.h"

namespace nnshim::reference {
namespace {

using namespace lstm;
using Row = std::span<const double>;

double clip(double x, double limit) { return limit > 0 ? std::clamp(x, -limit, limit) : x; }

void standardize(Reals& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  for (double& value : values) value -= mean;
  const double deviation = std::sqrt(dot(values, 0, values) / count + kNormEpsilon);
  for (double& value : values) value /= deviation;
}

class FloatCell {
 public:
  FloatCell(const Lstm& layer, const Operands& operands) : layer_(layer) {
    for (size_t input = kInputToInputWeights; input < kInputCount; ++input) {
      if (!operands.has_input(input)) continue;
      weights_[input] = operands.reals(input);
      // Arm NN keeps an 8-bit network's LSTM in this layer, with int32 biases that carry their scale.
      if (const TensorType& type = operands.input(input); type.dtype == DType::kInt32 && type.scale != 0) {
        for (double& bias : weights_[input]) bias *= type.scale;
      }
    }
    weights_[kProjectionBias].resize(operands.input(kOutputState).shape[1]);
  }

  void step(Row x, std::span<double> output, std::span<double> cell) const {
    const Activation activation = as_layer(layer_.activation);
    const Reals forget = gate(kForgetGate, x, output, cell);
    const Reals admit = layer_.features.cifg ? Reals() : gate(kInputGate, x, output, cell);
    const Reals update = gate(kCellGate, x, output, cell);
    for (size_t unit = 0; unit < cell.size(); ++unit) {
      const double admitted = layer_.features.cifg ? 1 - forget[unit] : admit[unit];
      cell[unit] = clip(forget[unit] * cell[unit] + admitted * update[unit], layer_.cell_clip);
    }

    Reals hidden = gate(kOutputGate, x, output, cell);
    for (size_t unit = 0; unit < cell.size(); ++unit) hidden[unit] *= apply(activation, cell[unit]);
    for (int64_t i = 0; i < std::ssize(output); ++i) {
      output[i] = layer_.features.projection
                      ? clip(dot(weights_[kProjectionWeights], i, hidden) + weights_[kProjectionBias][i],
                             layer_.projection_clip)
                      : hidden[i];
    }
  }

 private:
  Reals gate(Gate which, Row x, Row output, Row cell) const {
    Reals sums(cell.size());
    for (int64_t unit = 0; unit < std::ssize(sums); ++unit) {
      sums[unit] = dot(weights_[input_weights(which)], unit, x) + dot(weights_[recurrent_weights(which)], unit, output);
      if (layer_.features.uses(peephole_weights(which)))
        sums[unit] += weights_[peephole_weights(which)][unit] * cell[unit];
    }
    if (layer_.features.layer_norm) {
      standardize(sums);
      for (size_t unit = 0; unit < sums.size(); ++unit) sums[unit] *= weights_[norm_weights(which)][unit];
    }
    const Activation activation = as_layer(which == kCellGate ? layer_.activation : CellActivation::kSigmoid);
    for (size_t unit = 0; unit < sums.size(); ++unit)
      sums[unit] = apply(activation, sums[unit] + weights_[bias(which)][unit]);
    return sums;
  }

  Lstm layer_;
  std::array<Reals, kInputCount> weights_;
};

// Writes the output state, the cell state and the output, from output `first` on.
void run_lstm(const Lstm& layer, bool time_major, const Operands& operands, size_t first) {
  const FloatCell cell(layer, operands);
  Reals output_state = operands.reals(kOutputState);
  Reals cell_state = operands.reals(kCellState);
  const int64_t output_size = operands.input(kOutputState).shape[1];
  const auto step = [&](Row x, int64_t batch) {
    const std::span output = row_of(output_state, batch, output_size);
    cell.step(x, output, row_of(cell_state, batch, operands.input(kCellState).shape[1]));
    return output;
  };
  operands.write(unroll(operands.input(kInput).shape, time_major, operands.reals(kInput), output_size, step),
                 first + 2);
  operands.write(output_state, first);
  operands.write(cell_state, first + 1);
}

void run(const Lstm& layer, const Operands& operands) {
  operands.write(Reals(operands.output().elements()));
  run_lstm(layer, false, operands, 1);
}

void run(const UnidirectionalSequenceLstm& layer, const Operands& operands) {
  run_lstm(layer.cell, layer.time_major, operands, 0);
}

void run(const SequenceRnn& layer, const Operands& operands) {
  const Reals weights = operands.reals(SequenceRnn::kWeights);
  const Reals recurrent = operands.reals(SequenceRnn::kRecurrentWeights);
  const Reals biases = operands.reals(SequenceRnn::kBias);
  Reals states = operands.reals(SequenceRnn::kState);
  const int64_t units = std::ssize(biases);
  const auto step = [&](Row x, int64_t batch) {
    const std::span state = row_of(states, batch, units);
    Reals next(units);
    for (int64_t unit = 0; unit < units; ++unit) {
      next[unit] =
          apply(as_layer(layer.activation), dot(weights, unit, x) + dot(recurrent, unit, state) + biases[unit]);
    }
    std::copy(next.begin(), next.end(), state.begin());
    return next;
  };
  operands.write(unroll(operands.input(0).shape, layer.time_major, operands.reals(0), units, step), 1);
  operands.write(states, 0);
}

}  // namespace

bool run_recurrent(const Layer& layer, const Operands& operands) {
  return layer.visit(RecurrentLayers{}, [&](const auto& descriptor) { run(descriptor, operands); });
}

}  // namespace nnshim::reference
