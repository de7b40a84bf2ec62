// A weight matrix as the dense kernels want it: its panels, and how to pack them.
#pragma once

#include <span>
#include <vector>

#include "backends/schedule.h"
#include "base/math.h"
#include "base/tensor.h"
#include "kernels/dense.h"

namespace nnshim::cpu {

// What follows the product for each channel: y * gain + bias.
struct Affine {
  std::vector<float> gains;
  std::vector<float> biases;
};

class DenseMatrix {
 public:
  static bool can_hold(const kernels::DenseKernel& kernel, const TensorType& weights, int64_t depth);

  // The weights are [channels, depth], or with `depth_major` the other way round.
  DenseMatrix(const kernels::DenseKernel& kernel, const Tensor& weights, bool depth_major, const Affine& affine,
              const kernels::DenseEnding& ending, Schedule& schedule);

  int64_t channels() const { return channels_; }
  int panels() const { return static_cast<int>(ceil_div(channels_, width_)); }
  size_t packed_bytes() const { return packed_.size(); }
  bool has_blocks() const { return layout_.block_depth > 0; }
  size_t row_bytes() const;  // once prepared
  size_t scratch_bytes() const;

  const kernels::DenseKernel& kernel() const { return *kernel_; }

  // Multiplies by one panel. `product` has all but the weights and the ending, with its output and residual at channel
  // 0.
  void multiply(int panel, kernels::DenseProduct product) const;

 private:
  int64_t first_channel(int panel) const { return panel * width_; }
  int vectors(int panel) const;
  size_t header_bytes(int64_t width) const;
  size_t panel_bytes(int64_t width) const;
  void describe(int panel, const std::byte* packed, kernels::DenseProduct& product) const;
  void pack(int panel, const Tensor& weights, bool depth_major, const Affine& affine, std::byte* packed,
            std::byte* scratch) const;
  void sum_weights(kernels::DenseProduct product, std::byte* scratch) const;

  const kernels::DenseKernel* kernel_;
  int64_t channels_;
  int64_t depth_;
  int64_t width_;
  kernels::DenseLayout layout_;
  kernels::DenseEnding ending_;
  Bytes packed_;
};

}  // namespace nnshim::cpu
