#include "backends/cpu/dense/dense_step.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "backends/cpu/linear/row_kernel.h"

namespace nnshim::cpu {
namespace {

// Every tile's height divides this.
constexpr int64_t kRowUnit = 24;
constexpr int64_t kMostBandRows = 12 * kRowUnit;
// With fewer rows for each thread, they divide the weights instead, so that each fetches only its share.
constexpr int64_t kRowsForAThread = 96;
// In multiply-accumulates, where fetching a weight counts as a few.
constexpr int64_t kWorkForThreads = 1 << 21;
constexpr int64_t kFetchCost = 12;
// A shorter row can be spiky with no outlier to speak of.
constexpr int64_t kLeastDepthToRefine = 256;

}  // namespace

// A row of a band that is prepared with more than 8 bits, and multiplied alone.
struct DenseStep::FineRow {
  int row;
  const std::byte* prepared;
  kernels::RowScale scale;
  float remainder_share;

  kernels::DenseProduct of(kernels::DenseProduct band, int64_t channels) const {
    band.rows = prepared;
    band.row_scales = &scale;
    band.row_count = 1;
    band.remainder_share = remainder_share;
    band.output += row * channels;
    if (band.residual != nullptr) band.residual += row * channels;
    return band;
  }
};

DenseStep::DenseStep(const Linear& linear, std::vector<DenseMatrix> matrices, int threads)
    : linear_(linear),
      matrices_(std::move(matrices)),
      row_bytes_(static_cast<ptrdiff_t>(matrices_.front().row_bytes())),
      rows_(linear.output.batches * linear.output.height * linear.output.width),
      is_pointwise_(linear.taps() == 1 && linear.across.stride == 1 && linear.down.stride == 1 &&
                    linear.input.width == linear.output.width && linear.input.height == linear.output.height),
      reads_in_place_(is_pointwise_ && kernel().most_bits == 32 && linear.depth() % kernel().depth_unit == 0),
      refines_(kernel().prepare_alone != nullptr &&
               (rows_ == 1 || (linear.depth() >= kLeastDepthToRefine && !matrices_.front().has_blocks()))) {
  int64_t channels = 0;
  size_t packed_bytes = 0;
  for (const DenseMatrix& matrix : matrices_) {
    channels += matrix.channels();
    packed_bytes += matrix.packed_bytes();
    panel_bytes_ = std::max(panel_bytes_, matrix.scratch_bytes());
  }
  is_parallel_ = threads > 1 && (rows_ + kFetchCost) * linear.depth() * channels >= kWorkForThreads;
  // Float tiles are so slow that their rows arrive in time from any cache.
  const auto cached_rows =
      reads_in_place_ ? kMostBandRows : static_cast<int64_t>(private_cache_bytes() / 3 / row_bytes_);
  // Weights that stay in the cache anyway lose nothing by short bands, whose results the cache then keeps whole.
  const bool weights_stay = packed_bytes <= private_cache_bytes() / 4 && panel_bytes_ == 0;
  bands_ = ceil_div(
      rows_, std::clamp(cached_rows / kRowUnit * kRowUnit, 2 * kRowUnit, weights_stay ? 2 * kRowUnit : kMostBandRows));
  if (is_parallel_ && rows_ >= kRowsForAThread * threads) {
    bands_ = round_up(bands_, threads);
  } else if (is_parallel_) {
    parts_ = std::min(threads, matrices_.front().panels());
  }
  band_rows_ = std::min(rows_, round_up(ceil_div(rows_, bands_), kRowUnit));
  bands_ = ceil_div(rows_, band_rows_);
}

// A fine row takes the room of two.
int64_t DenseStep::prepared_rows() const { return band_rows_ + (refines_ ? 2 * ceil_div(band_rows_, kRowUnit) : 0); }

// The scratch memory holds a panel, the prepared rows, and these.
float* DenseStep::patches(std::byte* scratch) const {
  return reinterpret_cast<float*>(scratch + panel_bytes_ + prepared_rows() * row_bytes_);
}

size_t DenseStep::scratch_bytes() const {
  if (reads_in_place_) return panel_bytes_;
  return panel_bytes_ + prepared_rows() * row_bytes_ + kernels::kRowsAtOnce * linear_.depth() * sizeof(float);
}

// The inputs that one output pixel sees: where they lie, or else gathered in `patch`.
const float* DenseStep::row_of(int64_t row, const float* input, float* patch) const {
  const ImageDims& in = linear_.input;
  const ImageDims& out = linear_.output;
  const auto& [across, down] = std::tie(linear_.across, linear_.down);
  if (is_pointwise_) return input + row * in.channels;

  const float* image = input + row / (out.width * out.height) * in.height * in.width * in.channels;
  const int64_t top = row / out.width % out.height * down.stride - down.padding;
  const int64_t left = row % out.width * across.stride - across.padding;
  float* next = patch;
  for (int64_t i = 0, y = top; i < down.size; ++i, y += down.dilation) {
    for (int64_t j = 0, x = left; j < across.size; ++j, x += across.dilation) {
      const bool is_inside = y >= 0 && y < in.height && x >= 0 && x < in.width;
      next = is_inside ? std::copy_n(image + (y * in.width + x) * in.channels, in.channels, next)
                       : std::fill_n(next, in.channels, 0.0F);
    }
  }
  return patch;
}

// Gives the product its rows, from `first` on.
void DenseStep::prepare(const float* input, int64_t first, kernels::RowScale* scales,
                        kernels::DenseProduct& product) const {
  const auto depth = static_cast<int>(linear_.depth());
  product.row_scales = scales;
  if (reads_in_place_) {
    product.rows = reinterpret_cast<const std::byte*>(input + first * depth);
    product.row_bytes = depth * ptrdiff_t{sizeof(float)};
    return;
  }
  std::byte* room = product.scratch + panel_bytes_;
  float* patch = patches(product.scratch);
  product.rows = room;
  for (int row = 0; row < product.row_count; row += kernels::kRowsAtOnce) {
    const int together = std::min(kernels::kRowsAtOnce, product.row_count - row);
    std::array<const float*, kernels::kRowsAtOnce> rows{};
    for (int i = 0; i < together; ++i) rows[i] = row_of(first + row + i, input, patch + ptrdiff_t{i} * depth);
    kernel().prepare(rows.data(), together, depth, room + row * product.row_bytes, product.row_bytes, scales + row);
  }
}

DenseStep::FineRow DenseStep::refine(const float* input, int64_t first, int row, std::byte* scratch) const {
  std::byte* room = scratch + panel_bytes_ + (band_rows_ + row / kRowUnit * 2) * row_bytes_;
  kernels::RowScale scale;
  const float share = kernel().prepare_alone(row_of(first + row, input, patches(scratch)),
                                             static_cast<int>(linear_.depth()), room, row_bytes_, &scale);
  return {row, room, scale, share};
}

// Takes the band, which starts at row `first`, through this part of each matrix.
void DenseStep::multiply(const KernelContext& context, int64_t first, int part, const kernels::DenseProduct& band,
                         std::span<const FineRow> fine_rows) const {
  for (size_t i = 0; i < matrices_.size(); ++i) {
    const DenseMatrix& matrix = matrices_[i];
    kernels::DenseProduct product = band;
    product.output = context.output<float>(i) + first * matrix.channels();
    if (context.input(1 + i) != nullptr) product.residual = context.input<float>(1 + i) + first * matrix.channels();
    for (int panel = matrix.panels() * part / parts_; panel < matrix.panels() * (part + 1) / parts_; ++panel) {
      if (product.row_count > 0) matrix.multiply(panel, product);
      for (const FineRow& fine : fine_rows) matrix.multiply(panel, fine.of(product, matrix.channels()));
    }
  }
}

void DenseStep::run(const KernelContext& context, int64_t band, int part, std::byte* scratch) const {
  const int64_t first = band * band_rows_;
  const float* input = context.input<float>(0);
  kernels::DenseProduct product;
  product.scratch = scratch;
  product.row_bytes = row_bytes_;
  if (refines_ && rows_ == 1) return multiply(context, 0, part, product, std::array{refine(input, 0, 0, scratch)});
  product.row_count = static_cast<int>(std::min(band_rows_, rows_ - first));
  std::array<kernels::RowScale, kMostBandRows> scales;
  prepare(input, first, scales.data(), product);

  // A transformer keeps its outliers in a few tokens, which cause most of its error. So the spikiest row of each unit
  // is multiplied again. Units do not depend on the threads.
  std::array<FineRow, kMostBandRows / kRowUnit> fine_rows;
  size_t count = 0;
  for (int unit = 0; refines_ && unit < product.row_count; unit += kRowUnit) {
    int spikiest = unit;
    for (int row = unit; row < std::min<int>(unit + kRowUnit, product.row_count); ++row) {
      if (scales[row].spikiness > scales[spikiest].spikiness) spikiest = row;
    }
    if (scales[spikiest].spikiness > 1) fine_rows[count++] = refine(input, first, spikiest, scratch);
  }
  multiply(context, first, part, product, std::span(fine_rows).first(count));
}

void DenseStep::operator()(const KernelContext& context) const {
  const auto work = [&](int64_t task, int thread) {
    run(context, task % bands_, static_cast<int>(task / bands_), context.scratch(thread));
  };
  if (is_parallel_) return context.team().parallel_for(bands_ * parts_, work);
  for (int64_t band = 0; band < bands_; ++band) work(band, 0);
}

}  // namespace nnshim::cpu
