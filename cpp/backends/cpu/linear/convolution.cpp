// Convolutions and matrix products, on the GEMM kernel.
#include <algorithm>

#include "backends/cpu/linear/matrix.h"
#include "backends/cpu/linear/row_kernel.h"
#include "base/math.h"

namespace nnshim::cpu {
namespace {

// Bounds on the pixels that go through all the panels together. More of them make each panel worth its loading.
constexpr int64_t kFewestPixels = 96;
constexpr int64_t kMostPixels = 768;

class Convolution final : public WeightedKernel {
 public:
  Convolution(Wiring wires, const Linear& linear, const std::byte* weights)
      : WeightedKernel(std::move(wires)), linear_(linear), matrix_(make_matrix(weights)) {
    const ImageFormat& input = wiring().input;
    const auto [across, down] = std::pair(linear.across, linear.down);

    std::vector<ptrdiff_t> runs;
    for (ptrdiff_t y = 0; y < down.size; ++y) {
      for (ptrdiff_t x = 0; x < (taps_touch() ? 1 : across.size); ++x) {
        runs.push_back(input.strides.at(y * down.dilation - down.padding, x * across.dilation - across.padding));
      }
    }
    step_offsets_ = matrix_.step_offsets(runs);
    if (input.is_planar()) {
      const int lanes = wiring().lanes;
      for (ptrdiff_t& channel : step_offsets_) channel = channel / lanes * input.plane_stride + channel % lanes;
    }

    const auto cached = static_cast<int64_t>(private_cache_bytes() / 4);
    const ptrdiff_t pixel_bytes = input.room() * size_of(input.encoding.format);
    const int64_t pixels = std::clamp(cached / (pixel_bytes * across.stride * down.stride), kFewestPixels, kMostPixels);
    columns_ = std::min(linear.output.width, kMostPixels);
    rows_ = std::clamp<int64_t>(pixels / columns_, 1, linear.output.height);
    if (columns_ < linear.output.width) rows_ = 1;
    pixels_.reserve(rows_ * columns_);
    for (int64_t y = 0; y < rows_; ++y) {
      for (int64_t x = 0; x < columns_; ++x) pixels_.push_back(pixel_at(y, x));
    }
  }

  int parts() const override { return matrix_.panels(); }
  size_t packed_bytes() const override { return matrix_.packed_bytes(); }
  size_t packing_scratch_bytes() const override { return matrix_.scratch_bytes(); }
  std::string recipe() const override { return matrix_.recipe(); }

  void pack(int task, const std::byte* weights, const std::byte* bias, std::byte* packed,
            std::byte* scratch) const override {
    matrix_.pack(task, weights, bias, packed, scratch);
  }

  void run(const Band& band) const override {
    const int64_t width = linear_.output.width;
    const int64_t end = band.first_row + band.rows;
    const int64_t rows = band.rows <= rows_ ? band.rows : ceil_div(band.rows, ceil_div(band.rows, rows_));
    const ptrdiff_t room = wiring().output.room();
    for (int64_t y = band.first_row; y < end; y += rows) {
      for (int64_t x = 0; x < width; x += columns_) {
        const kernels::Pixel first = pixel_at(y, x);
        const kernels::PanelProduct product{
            .step_offsets = step_offsets_.data(),
            .pixels = pixels_.data(),
            .pixel_count = static_cast<int>(std::min(rows, end - y) * std::min(columns_, width - x)),
            .input = band.input + first.input,
            .output = band.output + first.output,
            .residual = band.residual + first.residual,
            .epilogue = &wiring().epilogue};
        for (int part = band.first_part; part < band.end_part; ++part)
          matrix_.multiply(part, band.packed, product, room);
      }
    }
  }

 private:
  // Whether a row of taps reads one unbroken run of memory, which spares a few channels from padding every tap.
  bool taps_touch() const {
    return linear_.across.dilation == 1 && linear_.groups == 1 && wiring().input.room() == linear_.input.channels;
  }

  Matrix make_matrix(const std::byte* weights) const {
    const auto runs = static_cast<int>(taps_touch() ? linear_.down.size : linear_.taps());
    const MatrixSpec spec{.rows = static_cast<int>(linear_.output.channels),
                          .runs = runs,
                          .run_length = static_cast<int>(linear_.depth() / runs),
                          .groups = linear_.groups,
                          .depth_major = linear_.depth_major,
                          .encoding = stored_encoding(linear_.weight_type),
                          .input_zero = wiring().input.encoding.zero,
                          .scales = linear_.scales()};
    return {linear_.in_halves() ? general_gemm(linear_, wiring().isa) : fastest_gemm(wiring().isa, spec), spec,
            weights};
  }

  kernels::Pixel pixel_at(int64_t y, int64_t x) const {
    return {wiring().input.strides.at(y * linear_.down.stride, x * linear_.across.stride),
            wiring().output.strides.at(y, x), wiring().residual.at(y, x)};
  }

  Linear linear_;
  Matrix matrix_;
  std::vector<ptrdiff_t> step_offsets_;
  // Of a patch of the output. The same offsets serve wherever the patch lies.
  std::vector<kernels::Pixel> pixels_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
};

}  // namespace

const kernels::Gemm& general_gemm(const Linear& linear, kernels::Isa isa) {
  const auto& gemms = kernels::family<kernels::GemmKernels>(isa);
  if (linear.in_halves()) return *gemms.find(kernels::kHalfOperands);
  return linear.quantized() ? gemms.bytes() : gemms.floats();
}

bool may_read_planar(const Linear& linear, kernels::Isa isa) {
  const bool is_pointwise = !linear.depthwise && linear.taps() == 1 && linear.groups == 1 && linear.reach() == Pads{};
  return is_pointwise && linear.quantized() && !general_gemm(linear, isa).reads_runs;
}

std::unique_ptr<WeightedKernel> make_convolution(Wiring wiring, const Linear& linear, const std::byte* weights) {
  return std::make_unique<Convolution>(std::move(wiring), linear, weights);
}

}  // namespace nnshim::cpu
