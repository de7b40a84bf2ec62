// Runs row kernels depth first: a band of the last one's output at a time, with only the rows that it needs of each
// image before it. Those rows pass through small windows that stay in the cache, and never reach memory.
#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/linear/row_kernel.h"
#include "backends/kernel.h"

namespace nnshim::cpu {

struct Link {
  std::shared_ptr<const RowKernel> kernel;
  kernels::Slide down = {};
  int64_t work = 0;  // a rough cost of the whole image, in float multiply-adds

  // Packed weights are either constant, or one of the step's inputs.
  Bytes packed = {};
  int packed_input = kNone;
  size_t packed_image_stride = 0;
  int residual_input = kNone;
  ImageFormat residual = {};
};

// The first link reads the step's first input, and the last writes its output.
class Chain {
 public:
  static constexpr size_t kMostLinks = 8;
  // A band of fewer is not worth a pass over the weights.
  static constexpr int64_t kFewestPixels = 48;

  // For the weights and the windows together.
  static size_t cache_budget() { return private_cache_bytes() * 3 / 5; }

  Chain(std::vector<Link> links, int threads);

  size_t scratch_bytes() const { return scratch_bytes_; }
  void operator()(const KernelContext& context) const;

 private:
  struct Window {
    size_t offset = 0;  // in the scratch
    int64_t rows = 0;
  };
  struct Rows {
    int64_t first = 0;
    int64_t end = 0;
  };

  const ImageFormat& output(size_t link) const { return links_[link].kernel->wiring().output; }
  size_t place_windows(int64_t band_rows);
  void divide_among(int threads);
  Rows inputs_for(size_t link, Rows outputs) const;
  void run_task(const KernelContext& context, int64_t task, std::byte* scratch) const;

  std::vector<Link> links_;
  std::vector<Window> windows_;  // of each link but the last
  int64_t band_rows_ = 0;
  size_t kernel_scratch_ = 0;  // its offset
  size_t scratch_bytes_ = 0;
  // A task is a slice of one image's rows, and a slice of its channels.
  int64_t row_slices_ = 1;
  int part_slices_ = 1;
  bool is_worth_threads_ = false;
};

}  // namespace nnshim::cpu
