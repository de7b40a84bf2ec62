#include "backends/cpu/dense/dense_matrix.h"

#include <algorithm>
#include <bit>

namespace nnshim::cpu {
namespace {

// Of 8-bit products, as many as a 32-bit sum holds.
constexpr int64_t kMostDepth = INT32_MAX / (256 * 128);
constexpr size_t kBytesForThreads = 128 << 10;
// A panel starts with its weight sums, scales and biases, and then its blocks' scales: all that its first weights need.
constexpr size_t kHeaderRows = 3;

uint32_t shortened(float scale) {
  return (std::bit_cast<uint32_t>(scale) - kernels::kShortScaleBase) >> kernels::kShortScaleShift;
}

bool are_short(std::span<const float> scales) {
  uint32_t lost = 0;
  for (const float scale : scales) lost |= std::bit_cast<uint32_t>(scale) - kernels::kShortScaleBase;
  return (lost & ~(uint32_t{UINT16_MAX} << kernels::kShortScaleShift)) == 0;
}

template <class T>
T* writable(const T* address) {
  return const_cast<T*>(address);
}

}  // namespace

bool DenseMatrix::can_hold(const kernels::DenseKernel& kernel, const TensorType& weights, int64_t depth) {
  const int bits = bits_of(weights.dtype);
  const bool has_format = is_float(weights.dtype)
                              ? bits == 32 || kernel.takes_halves
                              : bits <= 8 && traits_of(weights.dtype).is_signed && weights.zero_point == 0;
  return has_format && bits <= kernel.most_bits && depth <= kMostDepth && weights.block_size() % kernel.depth_unit == 0;
}

DenseMatrix::DenseMatrix(const kernels::DenseKernel& kernel, const Tensor& weights, bool depth_major,
                         const Affine& affine, const kernels::DenseEnding& ending, Schedule& schedule)
    : kernel_(&kernel),
      channels_(std::ssize(affine.gains)),
      depth_(weights.type.elements() / channels_),
      width_(int64_t{kernel.lanes} * (weights.type.block_size() > 0 ? kernel.block_vectors : kernel.max_vectors)),
      layout_{.bits = bits_of(weights.type.dtype),
              .depth = static_cast<int>(round_up(depth_, kernel.depth_unit)),
              .block_depth = static_cast<int>(weights.type.block_size()),
              .short_scales = weights.type.block_size() > 0 && are_short(weights.type.channels->scales)},
      ending_(ending) {
  // Panels of equal width, where that takes no more of them, since a narrow one loads more for each multiply.
  width_ = kernel.lanes * ceil_div(ceil_div(channels_, kernel.lanes), panels());

  std::string recipe = str("dense ", fingerprint(weights.type),
                           std::array{kernel.lanes, kernel.depth_unit, kernel.element_bytes, int{depth_major}});
  for (const std::vector<float>* terms : {&affine.gains, &affine.biases}) {
    recipe.append(reinterpret_cast<const char*>(terms->data()), terms->size() * sizeof(float));
  }
  packed_ =
      schedule.weights().derive(recipe, {&weights.data, 1}, panels() * panel_bytes(width_), [&](std::byte* packed) {
        Team team(schedule.pool());
        const size_t each = round_up(3 * width_ * (layout_.depth + 128) * kernel.element_bytes, Buffer::kAlignment);
        std::byte* scratch = schedule.spare(each * team.threads());
        const auto work = [&](int64_t panel, int thread) {
          pack(static_cast<int>(panel), weights, depth_major, affine, packed, scratch + thread * each);
        };
        if (weights.data.size() >= kBytesForThreads) return team.parallel_for(panels(), work);
        for (int panel = 0; panel < panels(); ++panel) work(panel, 0);
      });
}

// The extra line keeps rows whose length is a power of two out of each other's cache sets.
size_t DenseMatrix::row_bytes() const {
  return round_up(size_t{1} * layout_.depth * kernel_->element_bytes, Buffer::kAlignment) | Buffer::kAlignment;
}

size_t DenseMatrix::scratch_bytes() const {
  const bool widens = layout_.bits != 8 * kernel_->element_bytes;
  return widens ? round_up(width_ * layout_.depth * kernel_->element_bytes, Buffer::kAlignment) : 0;
}

void DenseMatrix::multiply(int panel, kernels::DenseProduct product) const {
  describe(panel, packed_.data(), product);
  product.ending = ending_;
  product.output += first_channel(panel);
  product.output_stride = channels_;
  if (product.residual != nullptr) product.residual += first_channel(panel);
  kernel_->multiply(product);
}

int DenseMatrix::vectors(int panel) const {
  return static_cast<int>(ceil_div(std::min(width_, channels_ - first_channel(panel)), kernel_->lanes));
}

size_t DenseMatrix::header_bytes(int64_t width) const {
  const size_t blocks = layout_.block_depth == 0 ? 0 : layout_.depth / layout_.block_depth;
  const size_t scale_bytes = blocks * (layout_.short_scales ? sizeof(uint16_t) : sizeof(float));
  return round_up(width * (kHeaderRows * sizeof(float) + scale_bytes), Buffer::kAlignment);
}

size_t DenseMatrix::panel_bytes(int64_t width) const {
  return header_bytes(width) + round_up(width * layout_.depth * layout_.bits / 8, Buffer::kAlignment);
}

void DenseMatrix::describe(int panel, const std::byte* packed, kernels::DenseProduct& product) const {
  const std::byte* start = packed + panel * panel_bytes(width_);
  const ptrdiff_t width = ptrdiff_t{vectors(panel)} * kernel_->lanes;
  const auto* header = reinterpret_cast<const float*>(start);
  const auto* block_scales = reinterpret_cast<const std::byte*>(header + kHeaderRows * width);
  product.layout = layout_;
  product.panel = {.vectors = vectors(panel),
                   .weights = start + header_bytes(width),
                   .block_scales = block_scales,
                   .weight_sums = header,
                   .scales = header + width,
                   .biases = header + 2 * width};
  product.next_panel = start + panel_bytes(width_);
  product.channels = static_cast<int>(std::min(width_, channels_ - first_channel(panel)));
}

void DenseMatrix::pack(int panel, const Tensor& weights, bool depth_major, const Affine& affine, std::byte* packed,
                       std::byte* scratch) const {
  kernels::DenseProduct product;
  describe(panel, packed, product);
  const kernels::DensePanel& to = product.panel;
  const int64_t first = first_channel(panel);
  const int64_t width = int64_t{to.vectors} * kernel_->lanes;
  const int64_t channel_stride = depth_major ? 1 : depth_;
  kernel_->pack(layout_,
                {weights.data.data(), first * channel_stride, channel_stride, depth_major ? channels_ : 1,
                 product.channels, static_cast<int>(depth_)},
                to.vectors, writable(to.weights), scratch);

  const TensorType& type = weights.type;
  const int64_t blocks = layout_.block_depth == 0 ? 0 : depth_ / layout_.block_depth;
  for (int64_t lane = 0; lane < width && blocks > 0; ++lane) {
    const float* scales = &type.channels->scales[std::min(first + lane, channels_ - 1) * blocks];
    for (int64_t block = 0; block < blocks; ++block) {
      if (layout_.short_scales) {
        reinterpret_cast<uint16_t*>(writable(to.block_scales))[block * width + lane] = shortened(scales[block]);
      } else {
        reinterpret_cast<float*>(writable(to.block_scales))[block * width + lane] = scales[block];
      }
    }
  }

  std::fill_n(writable(to.weight_sums), kHeaderRows * width, 0.0F);
  if (kernel_->most_bits == 8) sum_weights(product, scratch);
  for (int64_t lane = 0; lane < product.channels; ++lane) {
    const float scale = is_float(type.dtype) || blocks > 0 ? 1 : type.scale_of(first + lane);
    writable(to.scales)[lane] = scale * affine.gains[first + lane] / (layout_.bits == 4 ? kernels::kNibbleGain : 1);
    writable(to.biases)[lane] = affine.biases[first + lane];
  }
}

// They are the product with a row of ones.
void DenseMatrix::sum_weights(kernels::DenseProduct product, std::byte* scratch) const {
  std::fill_n(scratch, row_bytes(), std::byte{0});
  for (int64_t i = 0; i < depth_; ++i) scratch[i * kernel_->element_bytes] = std::byte{1};
  std::fill_n(writable(product.panel.scales), product.channels, 1.0F);
  const kernels::RowScale as_it_is;
  product.rows = scratch;
  product.row_scales = &as_it_is;
  product.row_count = 1;
  product.output = writable(product.panel.weight_sums);
  kernel_->multiply(product);
}

}  // namespace nnshim::cpu
