#include <algorithm>
#include <cmath>

#include "backends/reference/recurrent.h"
#include "backends/shared/integer_lstm.h"
#include "kernels/fixed_point_constants.h"

namespace nnshim::reference {
namespace {

using namespace lstm;
using fixed_point::Multiplier;
using fixed_point::multiply;
using fixed_point::round_shift;
using fixed_point::saturate;
using kernels::q15::kGateIntegerBits;
using Row = std::span<const int64_t>;
using Sums = std::vector<int16_t>;

// The stored values less `zero_point`. Empty for an input that is left out.
Integers read(const Operands& operands, size_t input, int32_t zero_point = 0) {
  Integers values;
  if (!operands.has_input(input)) return values;
  for (const double stored : operands.stored(input)) values.push_back(static_cast<int64_t>(stored) - zero_point);
  return values;
}

// The bits go out as they are, whatever scale the output declares.
void write(const Operands& operands, size_t output, const Integers& values, int32_t zero_point = 0) {
  Reals reals;
  for (const int64_t value : values)
    reals.push_back(operands.output(output).decode(static_cast<double>(value + zero_point)));
  operands.write(reals, output);
}

Integers side_by_side(const Integers& left, const Integers& right, int64_t rows) {
  Integers joined;
  for (int64_t row = 0; row < rows; ++row) {
    for (const Row part : {row_of(left, row, std::ssize(left) / rows), row_of(right, row, std::ssize(right) / rows)}) {
      joined.insert(joined.end(), part.begin(), part.end());
    }
  }
  return joined;
}

int64_t rescale(const Multiplier& multiplier, int64_t sum) { return multiplier(saturate<int32_t>(sum)); }

int16_t activate(Gate gate, int16_t sum) {
  return gate == kCellGate ? fixed_point::tanh(sum, kGateIntegerBits) : fixed_point::logistic(sum, kGateIntegerBits);
}

// The input and the output are held with their zero points taken off.
class IntegerCell {
 public:
  IntegerCell(const QLstm& layer, const Operands& operands)
      : lstm_(IntegerLstm::of(layer, operands)), operands_(operands) {
    for (size_t input = kInputToInputWeights; input < kInputCount; ++input) weights_[input] = read(operands, input);
    weights_[kProjectionBias].resize(operands.input(kOutputState).shape[1]);
  }

  void step(Row x, std::span<int64_t> output, std::span<int64_t> cell) const {
    const Sums forget = gate(kForgetGate, x, output, cell);
    const Sums admit = lstm_.features.cifg ? Sums() : gate(kInputGate, x, output, cell);
    const Sums update = gate(kCellGate, x, output, cell);
    for (size_t unit = 0; unit < cell.size(); ++unit) {
      const int64_t admitted = lstm_.features.cifg ? kernels::q15::kOne - forget[unit] : admit[unit];
      const int64_t sum = round_shift(forget[unit] * cell[unit], 15) +
                          round_shift(admitted * update[unit], 15 + lstm_.cell_integer_bits);
      cell[unit] = std::clamp<int64_t>(sum, lstm_.cell_low, lstm_.cell_high);
    }

    const Sums reveal = gate(kOutputGate, x, output, cell);
    Integers hidden(cell.size());
    for (size_t unit = 0; unit < cell.size(); ++unit) {
      const int64_t product =
          int64_t{reveal[unit]} * fixed_point::tanh(static_cast<int16_t>(cell[unit]), lstm_.cell_integer_bits);
      hidden[unit] =
          saturate<int8_t>(rescale(lstm_.hidden, product) + lstm_.hidden_zero_point) - lstm_.hidden_zero_point;
    }
    for (int64_t i = 0; i < std::ssize(output); ++i) {
      output[i] = (lstm_.features.projection ? project(hidden, i) : hidden[i] + lstm_.hidden_zero_point) -
                  lstm_.output_zero_point;
    }
  }

 private:
  int64_t project(const Integers& hidden, int64_t row) const {
    const int64_t sum = dot(weights_[kProjectionWeights], row, hidden) + weights_[kProjectionBias][row];
    return std::clamp<int64_t>(rescale(lstm_.projection, sum) + lstm_.output_zero_point, lstm_.output_low,
                               lstm_.output_high);
  }

  Sums gate(Gate which, Row x, Row output, Row cell) const {
    const IntegerLstm::Gate& scales = lstm_.gates[which];
    Sums sums(cell.size());
    for (int64_t unit = 0; unit < std::ssize(sums); ++unit) {
      const auto add = [&](const Multiplier& multiplier, int64_t term) {
        sums[unit] = saturate<int16_t>(sums[unit] + rescale(multiplier, term));
      };
      add(scales.input,
          dot(weights_[input_weights(which)], unit, x) + (lstm_.features.layer_norm ? 0 : weights_[bias(which)][unit]));
      add(scales.recurrent, dot(weights_[recurrent_weights(which)], unit, output));
      if (lstm_.features.uses(peephole_weights(which)))
        add(scales.peephole, weights_[peephole_weights(which)][unit] * cell[unit]);
    }
    if (lstm_.features.layer_norm) {
      scales.normalize(sums, reinterpret_cast<const int16_t*>(operands_.input_data(norm_weights(which))),
                       reinterpret_cast<const int32_t*>(operands_.input_data(bias(which))));
    }
    for (int16_t& sum : sums) sum = activate(which, sum);
    return sums;
  }

  IntegerLstm lstm_;
  const Operands& operands_;
  std::array<Integers, kInputCount> weights_;
};

}  // namespace

void run(const SequenceQLstm& layer, const Operands& operands) {
  const IntegerCell cell(layer.cell, operands);
  const TensorType& input = operands.input(kInput);
  const int32_t zero_point = operands.input(kOutputState).zero_point;
  const int64_t output_size = operands.input(kOutputState).shape[1];
  Integers output_state = read(operands, kOutputState, zero_point);
  Integers cell_state = read(operands, kCellState);
  const auto step = [&](Row x, int64_t batch) {
    const std::span output = row_of(output_state, batch, output_size);
    cell.step(x, output, row_of(cell_state, batch, operands.input(kCellState).shape[1]));
    return output;
  };
  const Integers outputs =
      unroll(input.shape, layer.time_major, read(operands, kInput, input.zero_point), output_size, step);
  write(operands, 0, output_state, zero_point);
  write(operands, 1, cell_state);
  write(operands, 2, outputs, zero_point);
}

void run(const QLstm& layer, const Operands& operands) { run(SequenceQLstm{layer}, operands); }

// An older design, with fixed ranges and roundings of its own.
void run(const QuantizedLstm& layer, const Operands& operands) {
  constexpr int32_t kZeroPoint = 128;
  constexpr int kCellIntegerBits = 4;
  const TensorType& type = operands.input(kInputToInputWeights);
  const Multiplier to_gate = Multiplier::of(std::ldexp(type.scale, 15 - kGateIntegerBits - 7));
  const int64_t units = type.shape[0];
  Integers output = read(operands, QuantizedLstm::kOutputState, kZeroPoint);
  const Integers rows = side_by_side(read(operands, kInput, kZeroPoint), output, operands.input(kInput).shape[0]);
  Integers cell = read(operands, QuantizedLstm::kCellState);

  std::array<Sums, 4> gates;
  for (const Gate gate : kGates) {
    const Integers weights = side_by_side(read(operands, recurrent_weights(gate), type.zero_point),
                                          read(operands, input_weights(gate), type.zero_point), units);
    const Integers biases = read(operands, bias(gate));
    for (int64_t i = 0; i < std::ssize(cell); ++i) {
      const int64_t sum = dot(weights, i % units, row_of(rows, i / units, type.shape[1] + units)) + biases[i % units];
      const int64_t scaled = layer.rounds_once ? to_gate.rounding_once(saturate<int32_t>(sum)) : rescale(to_gate, sum);
      gates[gate].push_back(activate(gate, saturate<int16_t>(scaled)));
    }
  }
  for (size_t i = 0; i < cell.size(); ++i) {
    const int64_t admitted = round_shift(multiply(gates[kInputGate][i], gates[kCellGate][i]), kCellIntegerBits);
    cell[i] = saturate<int16_t>(admitted + multiply(gates[kForgetGate][i], static_cast<int16_t>(cell[i])));
    const int16_t squashed =
        activate(kCellGate, saturate<int16_t>(cell[i] * (1 << (kCellIntegerBits - kGateIntegerBits))));
    output[i] = saturate<int8_t>(round_shift(multiply(gates[kOutputGate][i], squashed), 8));
  }
  write(operands, 0, cell);
  write(operands, 1, output, kZeroPoint);
}

}  // namespace nnshim::reference
