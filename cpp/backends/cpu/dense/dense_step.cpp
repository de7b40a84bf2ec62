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

DenseStep::DenseStep(const Linear& linear, DenseMatrix matrix, const kernels::DenseProduct& ending, int threads)
    : linear_(linear),
      matrix_(std::move(matrix)),
      ending_(ending),
      rows_(linear.output.batches * linear.output.height * linear.output.width),
      reads_in_place_(is_pointwise() && matrix_.kernel().most_bits == 32 &&
                      linear.depth() % matrix_.kernel().depth_unit == 0),
      refines_(matrix_.kernel().prepare_alone != nullptr &&
               (rows_ == 1 || (linear.depth() >= kLeastDepthToRefine && !matrix_.has_blocks()))) {
  is_parallel_ = threads > 1 && (rows_ + kFetchCost) * linear.depth() * linear.output.channels >= kWorkForThreads;
  // Float tiles are so slow that their rows arrive in time from any cache.
  const auto cached_rows =
      reads_in_place_ ? kMostBandRows : static_cast<int64_t>(private_cache_bytes() / 3 / matrix_.row_bytes());
  // Weights that stay in the cache anyway lose nothing by short bands, whose results the cache then keeps whole.
  const bool weights_stay = matrix_.packed_bytes() <= private_cache_bytes() / 4 && matrix_.scratch_bytes() == 0;
  bands_ = ceil_div(
      rows_, std::clamp(cached_rows / kRowUnit * kRowUnit, 2 * kRowUnit, weights_stay ? 2 * kRowUnit : kMostBandRows));
  if (is_parallel_ && rows_ >= kRowsForAThread * threads) {
    bands_ = round_up(bands_, threads);
  } else if (is_parallel_) {
    parts_ = std::min(threads, matrix_.panels());
  }
  band_rows_ = std::min(rows_, round_up(ceil_div(rows_, bands_), kRowUnit));
  bands_ = ceil_div(rows_, band_rows_);
}

// A fine row takes the room of two.
int64_t DenseStep::prepared_rows() const { return band_rows_ + (refines_ ? 2 * ceil_div(band_rows_, kRowUnit) : 0); }

// The scratch memory holds a panel, the prepared rows, and these.
float* DenseStep::patches(std::byte* scratch) const {
  return reinterpret_cast<float*>(scratch + matrix_.scratch_bytes() + prepared_rows() * matrix_.row_bytes());
}

size_t DenseStep::scratch_bytes() const {
  if (reads_in_place_) return matrix_.scratch_bytes();
  return matrix_.scratch_bytes() + prepared_rows() * matrix_.row_bytes() +
         kernels::kRowsAtOnce * linear_.depth() * sizeof(float);
}

bool DenseStep::is_pointwise() const {
  return linear_.taps() == 1 && linear_.across.stride == 1 && linear_.down.stride == 1 &&
         linear_.input.width == linear_.output.width && linear_.input.height == linear_.output.height;
}

// The inputs that one output pixel sees: where they lie, or else gathered in `patch`.
const float* DenseStep::row_of(int64_t row, const float* input, float* patch) const {
  const ImageDims& in = linear_.input;
  const ImageDims& out = linear_.output;
  const auto& [across, down] = std::tie(linear_.across, linear_.down);
  if (is_pointwise()) return input + row * in.channels;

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
  std::byte* room = product.scratch + matrix_.scratch_bytes();
  float* patch = patches(product.scratch);
  product.rows = room;
  for (int row = 0; row < product.row_count; row += kernels::kRowsAtOnce) {
    const int together = std::min(kernels::kRowsAtOnce, product.row_count - row);
    std::array<const float*, kernels::kRowsAtOnce> rows{};
    for (int i = 0; i < together; ++i) rows[i] = row_of(first + row + i, input, patch + ptrdiff_t{i} * depth);
    matrix_.kernel().prepare(rows.data(), together, depth, room + row * product.row_bytes, product.row_bytes,
                             scales + row);
  }
}

DenseStep::FineRow DenseStep::refine(const float* input, int64_t first, int row, std::byte* scratch) const {
  const auto row_bytes = static_cast<ptrdiff_t>(matrix_.row_bytes());
  std::byte* room = scratch + matrix_.scratch_bytes() + (band_rows_ + row / kRowUnit * 2) * row_bytes;
  kernels::RowScale scale;
  const float share = matrix_.kernel().prepare_alone(row_of(first + row, input, patches(scratch)),
                                                     static_cast<int>(linear_.depth()), room, row_bytes, &scale);
  return {row, room, scale, share};
}

void DenseStep::run(const KernelContext& context, int64_t band, int first_panel, int end_panel,
                    std::byte* scratch) const {
  const int64_t first = band * band_rows_;
  const int64_t start = first * linear_.output.channels;
  const float* input = context.input<float>(0);
  kernels::DenseProduct product = ending_;
  product.scratch = scratch;
  product.row_bytes = static_cast<ptrdiff_t>(matrix_.row_bytes());
  product.row_count = static_cast<int>(std::min(band_rows_, rows_ - first));
  product.output = context.output<float>() + start;
  if (context.input(1) != nullptr) product.residual = context.input<float>(1) + start;
  if (refines_ && rows_ == 1) {
    const FineRow fine = refine(input, 0, 0, scratch);
    product = fine.of(product, 0);
    for (int panel = first_panel; panel < end_panel; ++panel) matrix_.multiply(panel, product);
    return;
  }
  std::array<kernels::RowScale, kMostBandRows> scales;
  prepare(input, first, scales.data(), product);

  // A transformer keeps its outliers in a few tokens, which cause most of its error. The spikiest row of each unit is
  // multiplied again, and units do not depend on the threads.
  std::array<FineRow, kMostBandRows / kRowUnit> fine_rows;
  size_t fine_count = 0;
  for (int64_t unit = 0; refines_ && unit < product.row_count; unit += kRowUnit) {
    const auto spikiest =
        std::max_element(scales.begin() + unit, scales.begin() + std::min<int64_t>(unit + kRowUnit, product.row_count),
                         [](const auto& a, const auto& b) { return a.spikiness < b.spikiness; });
    if (spikiest->spikiness > 1)
      fine_rows[fine_count++] = refine(input, first, static_cast<int>(spikiest - scales.begin()), scratch);
  }
  for (int panel = first_panel; panel < end_panel; ++panel) {
    matrix_.multiply(panel, product);
    for (const FineRow& fine : std::span(fine_rows).first(fine_count))
      matrix_.multiply(panel, fine.of(product, linear_.output.channels));
  }
}

void DenseStep::operator()(const KernelContext& context) const {
  const auto work = [&](int64_t task, int thread) {
    const auto part = static_cast<int>(task / bands_);
    const int panels = matrix_.panels();
    run(context, task % bands_, panels * part / parts_, panels * (part + 1) / parts_, context.scratch(thread));
  };
  if (is_parallel_) return context.team().parallel_for(bands_ * parts_, work);
  for (int64_t band = 0; band < bands_; ++band) work(band, 0);
}

}  // namespace nnshim::cpu
