#include "backends/cpu/dense/window_step.h"

#include <algorithm>

namespace nnshim::cpu {
namespace {

// A band is rounded over its own range, so its height may not depend on the threads or the processor.
constexpr int64_t kFewestBandRows = 7;
constexpr int64_t kMostBandRows = 16;
// Tiles lie along one row of the output.
constexpr int64_t kFewestColumns = 8;
// With fewer weights behind each output, scaling it costs more than 8 bits save.
constexpr int64_t kFewestWeights = 24;

}  // namespace

bool WindowStep::suits(const Linear& linear, const TensorType& weights, const kernels::DenseKernel& kernel) {
  return linear.down.size > 1 && linear.across.dilation == 1 && weights.block_size() == 0 &&
         (linear.across.size * linear.input.channels % kernel.depth_unit == 0 || !weights.is_packed()) &&
         linear.depth() >= kFewestWeights && linear.output.width >= kFewestColumns &&
         linear.output.height >= kFewestBandRows;
}

Tensor WindowStep::in_whole_runs(const Tensor& weights, const kernels::DenseKernel& kernel) {
  TensorType type = weights.type;
  const int64_t run = type.shape.elements(2, 4);
  const int64_t whole = round_up(run, kernel.depth_unit);
  if (whole == run) return weights;
  type.shape = {type.shape[0], type.shape[1], 1, whole};
  const Buffer padded(type.bytes());
  std::fill_n(padded.data(), padded.size(), std::byte{0});
  for (int64_t i = 0; i < type.shape.elements(0, 2); ++i)
    std::copy_n(weights.data.data() + i * run, run, padded.data() + i * whole);
  return {type, padded.bytes()};
}

WindowStep::WindowStep(const Linear& linear, DenseMatrix matrix, kernels::Isa isa)
    : linear_(linear),
      matrix_(std::move(matrix)),
      kernels_(&kernels::family<kernels::DenseKernels>(isa)),
      halo_(linear.reach()),
      row_length_((halo_.left + linear.input.width + halo_.right) * linear.input.channels),
      band_rows_(std::clamp<int64_t>(ceil_div<int64_t>(linear.output.height, 4), kFewestBandRows, kMostBandRows)) {}

int64_t WindowStep::input_rows(int64_t output_rows) const {
  return (output_rows - 1) * linear_.down.stride + int64_t{linear_.down.size - 1} * linear_.down.dilation + 1;
}

// The scratch memory holds a panel, the scales of one row's pixels, and the band.
size_t WindowStep::image_offset() const {
  return matrix_.scratch_bytes() + round_up(linear_.output.width * sizeof(kernels::RowScale), Buffer::kAlignment);
}

size_t WindowStep::scratch_bytes() const {
  return image_offset() + input_rows(band_rows_) * row_length_ * matrix_.kernel().element_bytes + Buffer::kSlack;
}

void WindowStep::run(const KernelContext& context, int64_t image, int64_t first_row, int first_panel, int end_panel,
                     std::byte* scratch) const {
  const ImageDims& in = linear_.input;
  const ImageDims& out = linear_.output;
  const kernels::Slide& down = linear_.down;
  const int64_t rows = std::min(band_rows_, out.height - first_row);
  const int64_t top = first_row * down.stride - down.padding;
  const int64_t bottom = top + input_rows(rows);
  const int64_t first = std::clamp<int64_t>(top, 0, in.height);
  const int64_t count = std::clamp<int64_t>(bottom, 0, in.height) - first;
  const int64_t length = in.width * in.channels;
  const int64_t before = count > 0 ? (first - top) * row_length_ + halo_.left * in.channels : 0;
  const int64_t taken = count > 0 ? (count - 1) * row_length_ + length : 0;
  std::byte* band = scratch + image_offset();
  const kernels::RowScale scale =
      kernels_->round_image({context.input<float>(0) + (image * in.height + first) * length, count, length, before,
                             row_length_ - length, (bottom - top) * row_length_ - before - taken},
                            band);

  auto* scales = reinterpret_cast<kernels::RowScale*>(scratch + matrix_.scratch_bytes());
  std::fill_n(scales, out.width, scale);
  const int64_t size = matrix_.kernel().element_bytes;
  kernels::DenseProduct product;
  product.scratch = scratch;
  product.row_bytes = linear_.across.stride * in.channels * size;
  product.run_bytes = round_up(linear_.across.size * in.channels, matrix_.kernel().depth_unit) * size;
  product.run_stride = down.dilation * row_length_ * size;
  product.row_scales = scales;
  product.row_count = static_cast<int>(out.width);
  for (int panel = first_panel; panel < end_panel; ++panel) {
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t start = (image * out.height + first_row + row) * out.width * out.channels;
      product.is_repeat = row > 0;
      product.rows = band + row * down.stride * row_length_ * size;
      product.output = context.output<float>() + start;
      if (context.input(1) != nullptr) product.residual = context.input<float>(1) + start;
      matrix_.multiply(panel, product);
    }
  }
}

void WindowStep::operator()(const KernelContext& context) const {
  const int64_t bands = ceil_div(linear_.output.height, band_rows_);
  const int64_t all_bands = linear_.output.batches * bands;
  // Threads that a few bands would leave idle, or unevenly loaded, divide the panels.
  const int threads = context.team().threads();
  const int panels = matrix_.panels();
  const int parts = all_bands < 2 * threads ? std::min(panels, threads) : 1;
  context.team().parallel_for(all_bands * parts, [&](int64_t task, int thread) {
    const auto part = static_cast<int>(task / all_bands);
    run(context, task % all_bands / bands, task % bands * band_rows_, panels * part / parts,
        panels * (part + 1) / parts, context.scratch(thread));
  });
}

}  // namespace nnshim::cpu
