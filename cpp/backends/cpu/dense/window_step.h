// A dynamic-range convolution whose windows overlap. It rounds a band of the image once, and reads each window there.
#pragma once

#include "backends/cpu/dense/dense_matrix.h"
#include "backends/cpu/linear/linear.h"
#include "kernels/isa.h"

namespace nnshim::cpu {

// Inputs: x, and optionally a residual.
class WindowStep {
 public:
  static bool suits(const Linear& linear, const TensorType& weights, const kernels::DenseKernel& kernel);

  // The weights, with zeros after each row of the window until the kernel can take it as a run.
  static Tensor in_whole_runs(const Tensor& weights, const kernels::DenseKernel& kernel);

  WindowStep(const Linear& linear, DenseMatrix matrix, kernels::Isa isa);

  size_t scratch_bytes() const;
  void operator()(const KernelContext& context) const;

 private:
  int64_t input_rows(int64_t output_rows) const;
  size_t image_offset() const;
  void run(const KernelContext& context, int64_t image, int64_t first_row, int first_panel, int end_panel,
           std::byte* scratch) const;

  Linear linear_;
  DenseMatrix matrix_;
  const kernels::DenseKernels* kernels_;
  Pads halo_;
  int64_t row_length_;  // in elements, with the halo
  int64_t band_rows_;
};

}  // namespace nnshim::cpu
