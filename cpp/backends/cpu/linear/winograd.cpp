// A 3x3 convolution as 16 matrix products, one for each point of Winograd's transform.
#include "kernels/winograd.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/linear/matrix.h"
#include "backends/cpu/linear/row_kernel.h"
#include "base/math.h"

namespace nnshim::cpu {
namespace {

using kernels::kWinogradPoints;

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
  Winograd(Wiring wires, const Linear& linear)
      : WeightedKernel(std::move(wires)),
        linear_(linear),
        matrix_(gemm_,
                {.rows = kWinogradPoints * width_,
                 .run_length = depth_,
                 .groups = kWinogradPoints,
                 .encoding = {format_for(linear)}},
                nullptr),
        step_offsets_(matrix_.step_offsets({0})),
        tile_{.input = kWinogradPoints * row_bytes_ + kSkew, .output = ptrdiff_t{kWinogradPoints} * width_ * 4 + kSkew},
        // Weights that come from far away are worth more tiles, though those then leave the cache too.
        tiles_at_once_(winograd_bytes(linear) > private_cache_bytes() / 2 ? kMostTiles : kFewestTiles) {
    for (int64_t i = 0; i < kMostTiles; ++i) pixels_[i] = {i * tile_.input, i * tile_.output, 0};
    if (linear.quantized()) scales_.resize(width_);
  }

  int row_multiple() const override { return 2; }
  size_t scratch_bytes() const override { return tiles_at_once_ * (tile_.input + tile_.output); }
  size_t packed_bytes() const override { return matrix_.packed_bytes() + round_up(width_, 16) * kBiasBytes; }
  size_t packing_scratch_bytes() const override { return row_bytes_ * gemm_.max_vectors * gemm_.lanes; }
  int packing_tasks() const override { return matrix_.panels() / kWinogradPoints; }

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
    for (int point = 0; point < kWinogradPoints; ++point) {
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
    for (int64_t left = ceil_div(band.rows, 2) * ceil_div(linear_.output.width, 2); left > 0;) {
      const int64_t count = left < 2 * tiles_at_once_ ? ceil_div(left, ceil_div(left, tiles_at_once_)) : tiles_at_once_;
      for (int64_t i = 0; i < count; ++i) {
        tiles[i] = tile_at(band, y, x);
        kernels_.transform_input(layer, tiles[i], points + pixels_[i].input);
        x = x + 2 < linear_.output.width ? x + 2 : 0;
        y += x == 0 ? 2 : 0;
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
        kernels_.transform_output(layer, tiles[i], sums);
      }
      left -= count;
    }
  }

 private:
  // The transforms subtract inputs, which turns an infinity into a NaN. This gives a tile's products without them: each
  // output's sum goes to the corner point that no other output reads.
  void convolve_directly(const kernels::WinogradTile& tile, const std::byte* packed, float* points) const {
    std::fill_n(points, kWinogradPoints * width_, 0.0F);
    for (int y = 0; y <= int{tile.has_second_row}; ++y) {
      for (int x = 0; x <= int{tile.has_second_column}; ++x) {
        float* sums = points + ptrdiff_t{12 * y + 3 * x} * width_;
        const float sign = x == y ? 1 : -1;
        // One NaN among the inputs decides all the sums, which keeps an image full of them quick.
        for (int tap = 0; tap < 9 && !is_all_nan(sums); ++tap) {
          const std::byte* pixel = tile.input + wiring().input.strides.at(y + tap / 3, x + tap % 3);
          for (int channel = 0; channel < depth_ && !is_all_nan(sums); ++channel) {
            add_tap(sign * reinterpret_cast<const float*>(pixel)[channel], tap, channel, packed, sums);
          }
        }
      }
    }
  }

  bool is_all_nan(const float* sums) const {
    return std::all_of(sums, sums + linear_.output.channels, [](float sum) { return std::isnan(sum); });
  }

  // Adds an input times its weights, which it recovers from their transform: along each axis, the first and the last
  // tap are points 0 and 3, and the middle one is point 1 less point 2.
  void add_tap(float input, int tap, int channel, const std::byte* packed, float* sums) const {
    const auto along = [](int position, auto point) {
      return position == 1 ? point(1) - point(2) : point(3 * position / 2);
    };
    for (int task = 0; task < packing_tasks(); ++task) {
      std::array<const float*, kWinogradPoints> columns{};
      for (int point = 0; point < kWinogradPoints; ++point) {
        columns[point] = matrix_.packed_column(point * packing_tasks() + task, packed, channel);
      }
      const auto [first, count] = matrix_.rows_of(task);
      for (int row = 0; row < count; ++row) {
        sums[first + row] += input * along(tap / 3, [&](int y) {
                               return along(tap % 3, [&](int x) { return columns[4 * y + x][row]; });
                             });
      }
    }
  }

  kernels::WinogradTile tile_at(const Band& band, int64_t y, int64_t x) const {
    return {.has_second_column = x + 1 < linear_.output.width,
            .has_second_row = y + 1 < linear_.output.height,
            .input = band.input + wiring().input.strides.at(y - linear_.down.padding, x - linear_.across.padding),
            .output = band.output + wiring().output.strides.at(y, x),
            .residual = band.residual + wiring().residual.at(y, x)};
  }

  Linear linear_;
  const kernels::GemmKernels& gemms_ = kernels::family<kernels::GemmKernels>(wiring().isa);
  const kernels::WinogradKernels& transforms_ = kernels::family<kernels::WinogradKernels>(wiring().isa);
  const kernels::Gemm& gemm_ = linear_.quantized() ? gemms_.bytes() : gemms_.floats();
  const kernels::Winograd& kernels_ = linear_.quantized() ? transforms_.integers : transforms_.floats;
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

size_t winograd_bytes(const Linear& linear) {
  return kWinogradPoints * linear.input.channels * linear.output.channels * size_of(format_for(linear));
}

bool suits_winograd(const Linear& linear, kernels::Isa isa) {
  const auto is_plain = [](const kernels::Slide& slide) {
    return slide.size == 3 && slide.stride == 1 && slide.dilation == 1;
  };
  if (linear.depthwise || linear.groups > 1 || !is_plain(linear.across) || !is_plain(linear.down)) return false;
  if (linear.in_halves()) return false;  // the transforms would take their errors past the relaxed tolerance
  if (linear.quantized()) {
    // Instructions that multiply bytes are twice as quick, which leaves nothing to gain.
    const bool multiplies_words = kernels::family<kernels::GemmKernels>(isa).bytes().input == format_for(linear);
    const bool sums_fit = linear.largest_sum() <= INT32_MAX / kernels::WinogradKernels::kIntegerGain;
    if (!multiplies_words || !sums_fit || linear.input.channels % 2 != 0) return false;
  }
  // With few channels the transforms cost more than they save; with few tiles, so do the larger weights.
  const auto [images, height, width, channels] = linear.output;
  const int64_t fewest_tiles = winograd_bytes(linear) > private_cache_bytes() ? 32 : 8;
  return std::min(linear.input.channels, channels) >= 16 && std::min(height, width) > 1 &&
         height * width >= 4 * fewest_tiles && winograd_bytes(linear) < INT32_MAX;
}

std::unique_ptr<WeightedKernel> make_winograd(Wiring wiring, const Linear& linear) {
  return std::make_unique<Winograd>(std::move(wiring), linear);
}

}  // namespace nnshim::cpu
