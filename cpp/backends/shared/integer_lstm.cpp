#include "backends/shared/integer_lstm.h"

#include <cmath>

#include "kernels/fixed_point_constants.h"

namespace nnshim {

using fixed_point::saturate;

namespace {

int32_t truncate(float steps) { return static_cast<int32_t>(std::min(steps, 0x1p30F)); }

}  // namespace

// The products of scales are in float, as rounding them otherwise would move results by a step.
IntegerLstm::IntegerLstm(const QLstm& cell, Inputs inputs)
    : features(cell.features),
      input_zero_point(inputs[lstm::kInput].zero_point),
      output_zero_point(inputs[lstm::kOutputState].zero_point),
      // Ahead of a projection, Android and TFLite negate it, which shows in where the hidden state saturates.
      hidden_zero_point(features.projection ? -cell.hidden_zero_point : cell.hidden_zero_point),
      cell_integer_bits(15 + static_cast<int>(std::lround(std::log2(inputs[lstm::kCellState].scale)))),
      hidden(Multiplier::of(0x1p-30F / cell.hidden_scale)) {
  const auto scale = [&](size_t input) { return inputs.has(input) ? inputs[input].scale : 0.0F; };
  const float cell_scale = std::ldexp(1.0F, cell_integer_bits - 15);
  const float activation_scale = std::ldexp(1.0F, kernels::q15::kGateIntegerBits - 15);

  for (const lstm::Gate gate : lstm::kGates) {
    if (!inputs.has(lstm::bias(gate))) continue;
    const float sum_scale = features.layer_norm ? cell.gate_scales[gate] : activation_scale;
    gates[gate] = {
        .input = Multiplier::of(scale(lstm::input_weights(gate)) * scale(lstm::kInput) / sum_scale),
        .recurrent = Multiplier::of(scale(lstm::recurrent_weights(gate)) * scale(lstm::kOutputState) / sum_scale),
        .peephole = Multiplier::of(scale(lstm::peephole_weights(gate)) * cell_scale / sum_scale),
        .norm = Multiplier::of(scale(lstm::norm_weights(gate)) / activation_scale),
        .least_variance = std::max(truncate(10000 * scale(lstm::norm_weights(gate))), 1)};
  }
  projection = Multiplier::of(scale(lstm::kProjectionWeights) * cell.hidden_scale / scale(lstm::kOutputState));

  if (const int32_t clip = truncate(cell.cell_clip / scale(lstm::kCellState)); clip > 0) {
    cell_high = saturate<int16_t>(clip);
    cell_low = static_cast<int16_t>(-cell_high);
  }
  if (const int32_t clip = truncate(cell.projection_clip / scale(lstm::kOutputState)); clip > 0) {
    output_low = saturate<int8_t>(output_zero_point - clip);
    output_high = saturate<int8_t>(output_zero_point + clip);
  }
}

void IntegerLstm::Gate::normalize(std::span<int16_t> sums, const int16_t* weights, const int32_t* bias) const {
  int64_t total = 0;
  int64_t squares = 0;
  for (const int64_t sum : sums) {
    total += sum;
    squares += sum * sum;
  }
  const int64_t count = std::ssize(sums);
  const int64_t mean = total * 1024 / count;
  const auto variance = saturate<int32_t>((squares * ((1 << 20) / count) - mean * mean) / (1 << 20));
  const Multiplier inverse_deviation = Multiplier::inverse_sqrt(variance < 1 ? least_variance : variance);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t standard = inverse_deviation(static_cast<int32_t>(int64_t{1024} * sums[i] - mean));
    sums[i] = saturate<int16_t>(norm(saturate<int32_t>(fixed_point::round_shift(standard * weights[i] + bias[i], 10))));
  }
}

}  // namespace nnshim
