#include "backends/cpu/linear/requantization.h"

#include <cmath>

#include "backends/cpu/linear/packing.h"

namespace nnshim::cpu {
namespace {

using kernels::Format;

// Past this depth, the clamps cost too little beside the multiplies to be worth a look at the weights.
constexpr int64_t kDeepestToInspect = 512;

int lowest_of(Format format) { return format == Format::kInt8 ? INT8_MIN : 0; }

// In magnitude, without the bias.
float largest_sum(const Linear& linear, const std::byte* weights, int64_t channel) {
  const bool is_strided = linear.depthwise || linear.depth_major;
  const int64_t depth = linear.depth();
  const int64_t step = is_strided ? linear.output.channels : 1;
  const int flip = linear.weight_type.dtype == DType::kQUInt8 ? 0 : 0x80;
  const int zero = linear.weight_type.zero_point + flip;
  weights += is_strided ? channel : channel * depth;
  int32_t sum = 0;
  for (int64_t k = 0; k < depth; ++k) sum += std::abs((static_cast<int>(weights[k * step]) ^ flip) - zero);
  return static_cast<float>(sum) * UINT8_MAX;
}

// Whether no input can take a result, with any zero point, past an int16.
bool results_fit_16_bits(const Graph& graph, const Block& block) {
  constexpr float kLargestResult = INT16_MAX - 2 * UINT8_MAX;
  const std::byte* weights = constant_weights(graph, block);
  if (weights == nullptr) return false;
  const Linear& linear = block.linear;
  const std::vector<float> scales = linear.scales();
  const auto largest_of_any_weights = static_cast<float>(linear.largest_sum());
  for (int64_t channel = 0; channel < linear.output.channels; ++channel) {
    const int32_t bias = block.bias == kNone ? 0 : graph.value(block.bias).constant.value().as<int32_t>()[channel];
    const auto fits = [&](float sum) {
      return (sum + std::abs(static_cast<float>(bias))) * scales[channel] < kLargestResult;
    };
    if (fits(largest_of_any_weights)) continue;
    if (linear.depth() > kDeepestToInspect || !fits(largest_sum(linear, weights, channel))) return false;
  }
  return true;
}

}  // namespace

void complete_requantization(kernels::Epilogue& epilogue, const Graph& graph, const Block& block) {
  auto [format, zero] = epilogue.output;
  if (is_byte(format)) {
    const auto low = static_cast<float>(lowest_of(format) - zero);
    epilogue.saturates =
        epilogue.range.low == low && epilogue.range.high == low + UINT8_MAX && results_fit_16_bits(graph, block);
    epilogue.flip = format == kernels::kPackedBytes ? 0 : 0x80;
    zero += lowest_of(kernels::kPackedBytes) - lowest_of(format);
  }
  epilogue.origin = kernels::kRounder + static_cast<float>(zero);
  epilogue.range = {epilogue.range.low + epilogue.origin, epilogue.range.high + epilogue.origin};
}

}  // namespace nnshim::cpu
