// Runs a linear layer on the dense kernels: a band of rows at a time, each through every panel of the weights.
#pragma once

#include <span>
#include <vector>

#include "backends/cpu/dense/dense_matrix.h"
#include "backends/cpu/linear/linear.h"

namespace nnshim::cpu {

// Inputs: x, and then a residual or nothing for each matrix. Each matrix has an output.
class DenseStep {
 public:
  // The matrices differ only in their values, endings and numbers of channels, so they share the prepared rows.
  DenseStep(const Linear& linear, std::vector<DenseMatrix> matrices, int threads);

  size_t scratch_bytes() const;
  void operator()(const KernelContext& context) const;

 private:
  struct FineRow;

  FineRow refine(const float* input, int64_t first, int row, std::byte* scratch) const;
  const kernels::DenseKernel& kernel() const { return matrices_.front().kernel(); }
  int64_t prepared_rows() const;
  float* patches(std::byte* scratch) const;
  void prepare(const float* input, int64_t first, kernels::RowScale* scales, kernels::DenseProduct& product) const;
  const float* row_of(int64_t row, const float* input, float* patch) const;
  void multiply(const KernelContext& context, int64_t first, int part, const kernels::DenseProduct& band,
                std::span<const FineRow> fine_rows) const;
  void run(const KernelContext& context, int64_t band, int part, std::byte* scratch) const;

  Linear linear_;
  std::vector<DenseMatrix> matrices_;
  size_t panel_bytes_ = 0;  // of the largest, widened
  ptrdiff_t row_bytes_;
  int64_t rows_;
  int64_t band_rows_ = 0;
  int64_t bands_ = 0;
  int parts_ = 1;  // into which the threads divide a band's panels
  bool is_parallel_ = false;
  bool is_pointwise_;
  bool reads_in_place_;
  bool refines_;
};

}  // namespace nnshim::cpu
