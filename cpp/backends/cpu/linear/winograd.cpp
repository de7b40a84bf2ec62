// A 3x3 convolution as a matrix product for each point of Winograd's transform.
#include "kernels/winograd.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/linear/matrix.h"
#include "backends/cpu/linear/row_kernel.h"
#include "base/math.h"

namespace nnshim::cpu {
namespace {

constexpr int kSmallSide = 2;
constexpr int kLargeSide = 4;
constexpr int64_t kFewestTiles = 24;
constexpr int64_t kMostTiles = 64;
// Keeps the same point of successive tiles out of each other's cache sets.
constexpr ptrdiff_t kSkew = 64;
constexpr size_t kBiasBytes = 4;  // a float or an int32

// The operands of the products.
kernels::Format format_for(const Linear& linear) {
  return linear.quantized() ? kernels::Format::kInt16 : kernels::Format::kFloat32;
}

class Winograd final : public WeightedKernel {
 public:
  Winograd(Wiring wires, const Linear& linear, int side)
      : WeightedKernel(std::move(wires)),
        linear_(linear),
        side_(side),
        matrix_(gemm_,
                {.rows = points_ * width_, .run_length = depth_, .groups = points_, .encoding = {format_for(linear)}},
                nullptr),
        step_offsets_(matrix_.step_offsets({0})),
        tile_{.input = points_ * row_bytes_ + kSkew, .output = ptrdiff_t{points_} * width_ * 4 + kSkew},
        // Weights that come from far away are worth more tiles, though those then leave the cache too.
        tiles_at_once_(winograd_bytes(linear, side) > private_cache_bytes() / 2 ? kMostTiles : kFewestTiles) {
    for (int64_t i = 0; i < kMostTiles; ++i) pixels_[i] = {i * tile_.input, i * tile_.output, 0};
    if (linear.quantized()) scales_.resize(width_);
  }

  int row_multiple() const override { return side_; }
  size_t scratch_bytes() const override { return tiles_at_once_ * (tile_.input + tile_.output); }
  size_t packed_bytes() const override { return matrix_.packed_bytes() + round_up(width_, 16) * kBiasBytes; }
  size_t packing_scratch_bytes() const override { return row_bytes_ * gemm_.max_vectors * gemm_.lanes; }
  int packing_tasks() const override { return matrix_.panels() / points_; }

  std::string recipe() const override {
    const auto [format, zero] = stored_encoding(linear_.weight_type);
    return str("winograd ", std::array{static_cast<int>(format), zero}, matrix_.recipe());
  }

  // A task takes the same filters through every point, while they are in the cache.
  void pack(int task, const std::byte* weights, const std::byte* bias, std::byte* packed,
            std::byte* scratch) const override {
    const kernels::Encoding encoding = stored_encoding(linear_.weight_type);
    const auto [first, count] = matrix_.rows_of(task);
    const int filters = std::min(count, static_cast<int>(linear_.output.channels) - first);
    std::fill(scratch + filters * row_bytes_, scratch + count * row_bytes_, std::byte{0});
    for (int point = 0; point < points_; ++point) {
      for (ptrdiff_t i = 0; i < filters; ++i) {
        const std::byte* filter = weights + (first + i) * linear_.depth() * size_of(encoding.format);
        kernels_.transform_filter(filter, encoding, depth_, point, scratch + i * row_bytes_);
      }
      matrix_.pack_rows(point * packing_tasks() + task, scratch, nullptr, packed, nullptr);
    }
    std::byte* biases = packed + matrix_.packed_bytes() + first * kBiasBytes;
    std::fill_n(biases, count * kBiasBytes, std::byte{0});
    if (bias != nullptr) std::copy_n(bias + first * kBiasBytes, filters * kBiasBytes, biases);
  }

  void run(const Band& band) const override {
    const kernels::WinogradLayer layer{.input = wiring().input.strides,
                                       .output = wiring().output.strides,
                                       .residual = wiring().residual,
                                       .input_channels = depth_,
                                       .output_channels = width_,
                                       .writable_channels = static_cast<int>(wiring().output.room()),
                                       .bias = band.packed + matrix_.packed_bytes(),
                                       .scales = reinterpret_cast<const std::byte*>(scales_.data()),
                                       .epilogue = &wiring().epilogue};
    std::byte* products = band.scratch;
    std::byte* points = products + tiles_at_once_ * tile_.output;

    std::array<kernels::WinogradTile, kMostTiles> tiles;
    int64_t y = band.first_row;
    int64_t x = 0;
    for (int64_t left = ceil_div(band.rows, side_) * ceil_div(linear_.output.width, side_); left > 0;) {
      const int64_t count = left < 2 * tiles_at_once_ ? ceil_div(left, ceil_div(left, tiles_at_once_)) : tiles_at_once_;
      for (int64_t i = 0; i < count; ++i) {
        tiles[i] = tile_at(band, y, x);
        kernels_.transform_input(layer, tiles[i], points + pixels_[i].input);
        x = x + side_ < linear_.output.width ? x + side_ : 0;
        y += x == 0 ? side_ : 0;
      }
      const kernels::PanelProduct product{.step_offsets = step_offsets_.data(),
                                          .pixels = pixels_.data(),
                                          .pixel_count = static_cast<int>(count),
                                          .input = points,
                                          .output = products,
                                          .epilogue = &kernels::kPlainSums};
      for (int panel = 0; panel < matrix_.panels(); ++panel) matrix_.multiply(panel, band.packed, product, INT32_MAX);
      for (int64_t i = 0; i < count; ++i) {
        std::byte* sums = products + pixels_[i].output;
        if (kernels_.transform_output(layer, tiles[i], sums)) continue;
        convolve_directly(tiles[i], band.packed, reinterpret_cast<float*>(sums));
        kernels_.store_sums(layer, tiles[i], sums);
      }
      left -= count;
    }
  }

 private:
  // The transforms subtract inputs, which turns an infinity into a NaN. This gives a tile's sums without them.
  void convolve_directly(const kernels::WinogradTile& tile, const std::byte* packed, float* outputs) const {
    std::fill_n(outputs, side_ * side_ * width_, 0.0F);
    for (int y = 0; y < tile.rows; ++y) {
      for (int x = 0; x < tile.columns; ++x) {
        float* sums = outputs + ptrdiff_t{y * side_ + x} * width_;
        // One NaN among the inputs decides all the sums, which keeps an image full of them quick.
        for (int tap = 0; tap < 9 && !is_all_nan(sums); ++tap) {
          const std::byte* pixel = tile.input + wiring().input.strides.at(y + tap / 3, x + tap % 3);
          for (int channel = 0; channel < depth_ && !is_all_nan(sums); ++channel) {
            add_tap(reinterpret_cast<const float*>(pixel)[channel], tap, channel, packed, sums);
          }
        }
      }
    }
  }

  bool is_all_nan(const float* sums) const {
    return std::all_of(sums, sums + linear_.output.channels, [](float sum) { return std::isnan(sum); });
  }

  // Adds an input times its weights, which it recovers from their transform: along each axis, the first and the last
  // tap are multiples of the first and the last point, and the middle one of point 1 less point 2.
  void add_tap(float input, int tap, int channel, const std::byte* packed, float* sums) const {
    const auto along = [&](int position, auto point) {
      if (position == 2) return point(side_ + 1);
      if (position == 0) return point(0) * (side_ == kLargeSide ? 4 : 1);
      return (point(1) - point(2)) * (side_ == kLargeSide ? -3 : 1);
    };
    for (int task = 0; task < packing_tasks(); ++task) {
      std::array<const float*, kernels::winograd_points(kLargeSide)> columns{};
      for (int point = 0; point < points_; ++point) {
        columns[point] = matrix_.packed_column(point * packing_tasks() + task, packed, channel);
      }
      const auto [first, count] = matrix_.rows_of(task);
      for (int row = 0; row < count; ++row) {
        sums[first + row] += input * along(tap / 3, [&](int y) {
                               return along(tap % 3, [&](int x) { return columns[(side_ + 2) * y + x][row]; });
                             });
      }
    }
  }

  kernels::WinogradTile tile_at(const Band& band, int64_t y, int64_t x) const {
    return {.columns = static_cast<int>(std::min<int64_t>(side_, linear_.output.width - x)),
            .rows = static_cast<int>(std::min<int64_t>(side_, linear_.output.height - y)),
            .input = band.input + wiring().input.strides.at(y - linear_.down.padding, x - linear_.across.padding),
            .output = band.output + wiring().output.strides.at(y, x),
            .residual = band.residual + wiring().residual.at(y, x)};
  }

  Linear linear_;
  int side_;
  int points_ = kernels::winograd_points(side_);
  const kernels::GemmKernels& gemms_ = kernels::family<kernels::GemmKernels>(wiring().isa);
  const kernels::WinogradKernels& transforms_ = kernels::family<kernels::WinogradKernels>(wiring().isa);
  const kernels::Gemm& gemm_ = linear_.quantized() ? gemms_.bytes() : gemms_.floats();
  const kernels::Winograd& kernels_ = linear_.quantized()
                                          ? transforms_.integers
                                          : (side_ == kLargeSide ? transforms_.large_floats : transforms_.floats);
  int depth_ = static_cast<int>(linear_.input.channels);
  int width_ = round_up(static_cast<int>(linear_.output.channels), gemm_.lanes);
  ptrdiff_t row_bytes_ = depth_ * size_of(gemm_.input);  // of one point
  std::vector<float> scales_ = linear_.scales();
  Matrix matrix_;
  std::vector<ptrdiff_t> step_offsets_;
  kernels::Pixel tile_;  // the bytes of one tile's points, and of its products
  int64_t tiles_at_once_;
  std::array<kernels::Pixel, kMostTiles> pixels_;
};

}  // namespace

size_t winograd_bytes(const Linear& linear, int side) {
  return kernels::winograd_points(side) * linear.input.channels * linear.output.channels * size_of(format_for(linear));
}

int winograd_side(const Linear& linear, kernels::Isa isa, bool relaxed) {
  const auto is_plain = [](const kernels::Slide& slide) {
    return slide.size == 3 && slide.stride == 1 && slide.dilation == 1;
  };
  if (linear.depthwise || linear.groups > 1 || !is_plain(linear.across) || !is_plain(linear.down)) return 0;
  if (linear.in_halves()) return 0;  // the transforms would take their errors past the relaxed tolerance
  if (linear.quantized()) {
    // Instructions that multiply bytes are twice as quick, which leaves nothing to gain.
    const bool multiplies_words = kernels::family<kernels::GemmKernels>(isa).bytes().input == format_for(linear);
    const bool sums_fit = linear.largest_sum() <= INT32_MAX / kernels::WinogradKernels::kIntegerGain;
    if (!multiplies_words || !sums_fit || linear.input.channels % 2 != 0) return 0;
  }
  // With few channels the transforms cost more than they save; with few tiles, so do the larger weights.
  const ImageDims& dims = linear.output;
  if (std::min(linear.input.channels, dims.channels) < 16) return 0;
  const auto pays = [&](int side) {
    const size_t bytes = winograd_bytes(linear, side);
    const int64_t fewest_tiles = bytes > private_cache_bytes() ? 32 : 8;
    return std::min(dims.height, dims.width) >= side && dims.height * dims.width >= fewest_tiles * side * side &&
           bytes < INT32_MAX;
  };
  if (relaxed && !linear.quantized() && pays(kLargeSide)) return kLargeSide;
  return pays(kSmallSide) ? kSmallSide : 0;
}

std::unique_ptr<WeightedKernel> make_winograd(Wiring wiring, const Linear& linear, int side) {
  return std::make_unique<Winograd>(std::move(wiring), linear, side);
}

}  // namespace nnshim::cpu
