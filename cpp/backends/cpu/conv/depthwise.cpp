#include "kernels/depthwise.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/conv/row_kernel.h"
#include "base/math.h"

namespace nnshim::cpu {
namespace {

// A part is a cache line of the narrowest storage, so that threads do not write to the same one.
constexpr int kPartChannels = 64;
// A strip of this many rows stays in the nearest cache until the next vector of channels needs the same lines.
constexpr int64_t kRowsAtOnce = 16;

class Depthwise final : public WeightedKernel {
 public:
  Depthwise(Wiring wires, const Linear& linear)
      : WeightedKernel(std::move(wires)), linear_(linear), scales_(linear.scales()) {}

  int parts() const override { return static_cast<int>(ceil_div(channels(), kPartChannels)); }
  size_t packed_bytes() const override { return round_up(channels(), 16) * floats_per_channel() * sizeof(float); }

  std::string recipe() const override {
    return str("depthwise ", kernels_.lanes, ' ', channels(), ' ', linear_.weight_type.dtype, ' ',
               linear_.weight_type.zero_point)
        .append(reinterpret_cast<const char*>(scales_.data()), scales_.size() * sizeof(float));
  }

  void pack(int task, const std::byte* weights, const std::byte* bias, std::byte* packed,
            std::byte* /*scratch*/) const override {
    const int64_t lanes = kernels_.lanes;
    const int64_t end = std::min(channels(), int64_t{task + 1} * kPartChannels);
    for (int64_t first = int64_t{task} * kPartChannels; first < end; first += lanes) {
      float* vectors = reinterpret_cast<float*>(packed) + first * floats_per_channel();
      const int64_t count = std::min(lanes, end - first);
      const auto put = [&]<class T>(int64_t vector, const T* values, int32_t zero) {
        for (int64_t i = 0; i < count; ++i) vectors[vector * lanes + i] = static_cast<float>(values[first + i] - zero);
      };
      const auto put_weights = [&]<class T, class Bias>(T /*weight*/, Bias /*bias*/) {
        if (bias != nullptr) put(0, reinterpret_cast<const Bias*>(bias), 0);
        for (int64_t tap = 0; tap < linear_.taps(); ++tap) {
          put(2 + tap, reinterpret_cast<const T*>(weights) + tap * channels(),
              stored_encoding(linear_.weight_type).zero);
        }
      };
      std::fill_n(vectors, lanes * floats_per_channel(), 0.0F);
      if (!linear_.quantized()) {
        put_weights(float{}, float{});
        continue;
      }
      put(1, scales_.data(), 0);
      linear_.weight_type.dtype == DType::kQUInt8 ? put_weights(uint8_t{}, int32_t{})
                                                  : put_weights(int8_t{}, int32_t{});
    }
  }

  void run(const Band& band) const override {
    const Wiring& wires = wiring();
    const int64_t first = int64_t{band.first_part} * kPartChannels;
    const int64_t room = std::min(wires.output.room(), round_up(channels(), kernels_.lanes));
    const int64_t end_row = band.first_row + band.rows;
    for (int64_t row = band.first_row; row < end_row; row += kRowsAtOnce) {
      const int64_t input_row = row * linear_.down.stride - linear_.down.padding;
      kernels_.convolve({
          .across = linear_.across,
          .down = linear_.down,
          .weights = reinterpret_cast<const float*>(band.packed) + first * floats_per_channel(),
          .first_channel = static_cast<int>(first),
          .channels = static_cast<int>(std::min(room, int64_t{band.end_part} * kPartChannels) - first),
          .input = band.input + wires.input.strides.at(input_row, -linear_.across.padding) + first * sizeof(float),
          .input_strides = wires.input.strides,
          .first_input_row = static_cast<int>(input_row),
          .input_height = static_cast<int>(linear_.input.height),
          .rows = static_cast<int>(std::min(kRowsAtOnce, end_row - row)),
          .width = static_cast<int>(linear_.output.width),
          .output = band.output + row * wires.output.strides.row + first * size_of(wires.epilogue.output.storage),
          .output_strides = wires.output.strides,
          .residual = band.residual + row * wires.residual.row + first * size_of(wires.epilogue.residual.storage),
          .residual_strides = wires.residual,
          .epilogue = &wires.epilogue,
      });
    }
  }

 private:
  int64_t channels() const { return linear_.output.channels; }
  int64_t floats_per_channel() const { return 2 + linear_.taps(); }

  const kernels::DepthwiseKernels& kernels_ = kernels::family<kernels::DepthwiseKernels>(wiring().isa);
  Linear linear_;
  std::vector<float> scales_;
};

}  // namespace

std::unique_ptr<WeightedKernel> make_depthwise(Wiring wiring, const Linear& linear) {
  return std::make_unique<Depthwise>(std::move(wiring), linear);
}

}  // namespace nnshim::cpu
