#include "kernels/depthwise.h"
#include "kernels/halves.h"

#include <algorithm>

#include "backends/cpu/linear/row_kernel.h"
#include "base/math.h"

namespace nnshim::cpu {
namespace {

using kernels::ByteDepthwiseKernels;

// A part is a cache line of the narrowest format, so that threads do not write to the same one.
constexpr int kPartChannels = 64;
// A strip of this many rows stays in the nearest cache until the next vector of channels needs the same lines.
constexpr int64_t kRowsAtOnce = 16;

const kernels::Depthwise& kernel_for(const Wiring& wiring) {
  if (wiring.input.is_planar()) return kernels::family<ByteDepthwiseKernels>(wiring.isa);
  if (wiring.input.encoding.format == kernels::Format::kFloat16) {
    return kernels::family<kernels::HalfKernels>(wiring.isa).depthwise;
  }
  return kernels::family<kernels::FloatDepthwiseKernels>(wiring.isa);
}

class Depthwise final : public WeightedKernel {
 public:
  Depthwise(Wiring wires, const Linear& linear)
      : WeightedKernel(std::move(wires)),
        linear_(linear),
        scales_(linear.scales()),
        filters_{.across = linear.across,
                 .down = linear.down,
                 .channels = static_cast<int>(linear.output.channels),
                 .encoding = stored_encoding(linear.weight_type),
                 .input_zero = wiring().input.encoding.zero,
                 .scales = linear.quantized() ? scales_.data() : nullptr},
        kernel_(kernel_for(wiring())),
        packed_stride_(static_cast<ptrdiff_t>(kernel_.packed_bytes(filters_))) {}

  int parts() const override { return ceil_div(filters_.channels, kPartChannels); }
  size_t packed_bytes() const override {
    return round_up<size_t>(ceil_div(filters_.channels, lanes_) * packed_stride_, Buffer::kAlignment);
  }

  std::string recipe() const override {
    const std::array traits{lanes_,
                            int{wiring().input.is_planar()},
                            filters_.channels,
                            filters_.across.size,
                            filters_.across.stride,
                            static_cast<int>(filters_.encoding.format),
                            filters_.encoding.zero,
                            filters_.input_zero};
    return str("depthwise ", traits)
        .append(reinterpret_cast<const char*>(scales_.data()), scales_.size() * sizeof(float));
  }

  void pack(int task, const std::byte* weights, const std::byte* bias, std::byte* packed,
            std::byte* /*scratch*/) const override {
    kernels::DepthwiseFilters filters = filters_;
    filters.weights = weights;
    filters.bias = bias;
    const int end = std::min(filters.channels, (task + 1) * kPartChannels);
    for (int first = task * kPartChannels; first < end; first += lanes_) {
      kernel_.pack(filters, first, packed + first / lanes_ * packed_stride_);
    }
  }

  void run(const Band& band) const override {
    const Wiring& wires = wiring();
    const int first = band.first_part * kPartChannels;
    const int vectors = first / lanes_;
    const int64_t room = std::min<int64_t>(wires.output.room(), round_up(filters_.channels, lanes_));
    const ptrdiff_t input_vector_stride = wires.input.vector_stride(lanes_);
    const int64_t end_row = band.first_row + band.rows;
    for (int64_t row = band.first_row; row < end_row; row += kRowsAtOnce) {
      const int64_t input_row = row * linear_.down.stride - linear_.down.padding;
      kernel_.convolve({
          .across = linear_.across,
          .down = linear_.down,
          .packed = band.packed + vectors * packed_stride_,
          .packed_stride = packed_stride_,
          .first_channel = first,
          .channels = static_cast<int>(std::min(room, int64_t{band.end_part} * kPartChannels) - first),
          .input =
              band.input + wires.input.strides.at(input_row, -linear_.across.padding) + vectors * input_vector_stride,
          .input_strides = wires.input.strides,
          .input_vector_stride = input_vector_stride,
          .input_zero = filters_.input_zero,
          .first_input_row = static_cast<int>(input_row),
          .input_height = static_cast<int>(linear_.input.height),
          .input_width = static_cast<int>(linear_.input.width),
          .rows = static_cast<int>(std::min(kRowsAtOnce, end_row - row)),
          .width = static_cast<int>(linear_.output.width),
          .output = band.output + row * wires.output.strides.row + wires.epilogue.output_offset(first, lanes_),
          .output_strides = wires.output.strides,
          .residual = band.residual + row * wires.residual.row + first * size_of(wires.epilogue.residual.format),
          .residual_strides = wires.residual,
          .epilogue = &wires.epilogue,
      });
    }
  }

 private:
  int lanes_ = wiring().lanes;
  Linear linear_;
  std::vector<float> scales_;
  kernels::DepthwiseFilters filters_;
  kernels::Depthwise kernel_;
  ptrdiff_t packed_stride_;
};

}  // namespace

bool reads_planar(const Linear& linear, kernels::Isa isa) {
  const bool exists = kernels::family<ByteDepthwiseKernels>(isa).convolve != nullptr;
  return exists && linear.depthwise && linear.quantized() && linear.across.dilation == 1 && linear.across.stride <= 2 &&
         std::max(linear.across.size, linear.down.size) <= ByteDepthwiseKernels::kLargestWindow;
}

std::unique_ptr<WeightedKernel> make_depthwise(Wiring wiring, const Linear& linear) {
  return std::make_unique<Depthwise>(std::move(wiring), linear);
}

}  // namespace nnshim::cpu
