// A 3x3 float convolution as 16 matrix products, one for each point of Winograd's transform.
#include "kernels/winograd.h"

#include <algorithm>
#include <array>

#include "backends/cpu/conv/row_kernel.h"
#include "backends/cpu/matrix.h"
#include "base/math.h"

namespace nnshim::cpu {
namespace {

using kernels::kWinogradPoints;

constexpr int64_t kFewestTiles = 24;
constexpr int64_t kMostTiles = 64;
// Keeps the same point of successive tiles out of each other's cache sets.
constexpr ptrdiff_t kSkew = 64;

size_t transformed_bytes(const Linear& linear) {
  return kWinogradPoints * linear.input.channels * linear.output.channels * sizeof(float);
}

class Winograd final : public WeightedKernel {
 public:
  Winograd(Wiring wires, const Linear& linear)
      : WeightedKernel(std::move(wires)),
        linear_(linear),
        depth_(static_cast<int>(linear.input.channels)),
        width_(round_up(static_cast<int>(linear.output.channels), gemm_.lanes)),
        matrix_(gemm_, {.rows = kWinogradPoints * width_, .run_length = depth_, .groups = kWinogradPoints}, nullptr),
        step_offsets_(matrix_.step_offsets({0})),
        tile_{.input = ptrdiff_t{kWinogradPoints} * depth_ * 4 + kSkew,
              .output = ptrdiff_t{kWinogradPoints} * width_ * 4 + kSkew},
        // Weights that come from far away are worth more tiles, though those then leave the cache too.
        tiles_at_once_(transformed_bytes(linear) > private_cache_bytes() / 2 ? kMostTiles : kFewestTiles) {
    for (int64_t i = 0; i < kMostTiles; ++i) pixels_[i] = {i * tile_.input, i * tile_.output, 0};
  }

  int row_multiple() const override { return 2; }
  size_t scratch_bytes() const override { return tiles_at_once_ * (tile_.input + tile_.output); }
  size_t packed_bytes() const override { return matrix_.packed_bytes() + round_up(width_, 16) * sizeof(float); }
  size_t packing_scratch_bytes() const override { return sizeof(float) * gemm_.max_vectors * gemm_.lanes * depth_; }
  std::string recipe() const override { return "winograd " + matrix_.recipe(); }
  int packing_tasks() const override { return matrix_.panels() / kWinogradPoints; }

  // A task takes the same filters through every point, while they are in the cache.
  void pack(int task, const std::byte* weights, const std::byte* bias, std::byte* packed,
            std::byte* scratch) const override {
    const auto [first, count] = matrix_.rows_of(task);
    const int filters = std::min(count, static_cast<int>(linear_.output.channels) - first);
    auto* rows = reinterpret_cast<float*>(scratch);
    std::fill(rows + ptrdiff_t{filters} * depth_, rows + ptrdiff_t{count} * depth_, 0.0F);
    for (int point = 0; point < kWinogradPoints; ++point) {
      for (ptrdiff_t i = 0; i < filters; ++i) {
        const float* filter = reinterpret_cast<const float*>(weights) + (first + i) * linear_.depth();
        kernels_.transform_filter(filter, depth_, point, rows + i * depth_);
      }
      matrix_.pack_rows(point * packing_tasks() + task, scratch, nullptr, packed, nullptr);
    }
    float* biases = reinterpret_cast<float*>(packed + matrix_.packed_bytes()) + first;
    std::fill_n(biases, count, 0.0F);
    if (bias != nullptr) std::copy_n(reinterpret_cast<const float*>(bias) + first, filters, biases);
  }

  void run(const Band& band) const override {
    static constexpr kernels::Epilogue kPlainStore;
    const kernels::WinogradLayer layer{.input = wiring().input.strides,
                                       .output = wiring().output.strides,
                                       .residual = wiring().residual,
                                       .input_channels = depth_,
                                       .output_channels = width_,
                                       .writable_channels = static_cast<int>(wiring().output.room()),
                                       .bias = reinterpret_cast<const float*>(band.packed + matrix_.packed_bytes()),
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
        kernels_.transform_input(layer, tiles[i], reinterpret_cast<float*>(points + pixels_[i].input));
        x = x + 2 < linear_.output.width ? x + 2 : 0;
        y += x == 0 ? 2 : 0;
      }
      const kernels::PanelProduct product{.step_offsets = step_offsets_.data(),
                                          .pixels = pixels_.data(),
                                          .pixel_count = static_cast<int>(count),
                                          .input = points,
                                          .output = products,
                                          .epilogue = &kPlainStore};
      for (int panel = 0; panel < matrix_.panels(); ++panel) matrix_.multiply(panel, band.packed, product, INT32_MAX);
      for (int64_t i = 0; i < count; ++i) {
        kernels_.transform_output(layer, tiles[i], reinterpret_cast<const float*>(products + pixels_[i].output));
      }
      left -= count;
    }
  }

 private:
  kernels::WinogradTile tile_at(const Band& band, int64_t y, int64_t x) const {
    return {.has_second_column = x + 1 < linear_.output.width,
            .has_second_row = y + 1 < linear_.output.height,
            .input = band.input + wiring().input.strides.at(y - linear_.down.padding, x - linear_.across.padding),
            .output = band.output + wiring().output.strides.at(y, x),
            .residual = band.residual + wiring().residual.at(y, x)};
  }

  const kernels::Gemm& gemm_ = kernels::family<kernels::GemmKernels>(wiring().isa).floats;
  const kernels::WinogradKernels& kernels_ = kernels::family<kernels::WinogradKernels>(wiring().isa);
  Linear linear_;
  int depth_;
  int width_;
  Matrix matrix_;
  std::vector<ptrdiff_t> step_offsets_;
  kernels::Pixel tile_;  // the bytes of one tile's points, and of its products
  int64_t tiles_at_once_;
  std::array<kernels::Pixel, kMostTiles> pixels_;
};

}  // namespace

bool suits_winograd(const Linear& linear) {
  const auto is_plain = [](const kernels::Slide& slide) {
    return slide.size == 3 && slide.stride == 1 && slide.dilation == 1;
  };
  if (linear.quantized() || linear.depthwise || linear.groups > 1 || !is_plain(linear.across) || !is_plain(linear.down))
    return false;
  // With few channels the transforms cost more than they save; with few tiles, so do the larger weights.
  const auto [images, height, width, channels] = linear.output;
  const int64_t fewest_tiles = transformed_bytes(linear) > private_cache_bytes() ? 32 : 8;
  return std::min(linear.input.channels, channels) >= 16 && std::min(height, width) > 1 &&
         height * width >= 4 * fewest_tiles && transformed_bytes(linear) < INT32_MAX;
}

std::unique_ptr<WeightedKernel> make_winograd(Wiring wiring, const Linear& linear) {
  return std::make_unique<Winograd>(std::move(wiring), linear);
}

}  // namespace nnshim::cpu
