// Runs a linear layer on the dense kernels: a band of rows at a time, each through every panel of the weights.
#pragma once

#include "backends/cpu/dense/dense_matrix.h"
#include "backends/cpu/linear/linear.h"

namespace nnshim::cpu {

// Inputs: x, and optionally a residual.
class DenseStep {
 public:
  // `ending` says what happens to the results.
  DenseStep(const Linear& linear, DenseMatrix matrix, const kernels::DenseProduct& ending, int threads);

  size_t scratch_bytes() const;
  void operator()(const KernelContext& context) const;

 private:
  struct FineRow;

  FineRow refine(const float* input, int64_t first, int row, std::byte* scratch) const;
  bool is_pointwise() const;
  int64_t prepared_rows() const;
  float* patches(std::byte* scratch) const;
  void prepare(const float* input, int64_t first, kernels::RowScale* scales, kernels::DenseProduct& product) const;
  const float* row_of(int64_t row, const float* input, float* patch) const;
  void run(const KernelContext& context, int64_t band, int first_panel, int end_panel, std::byte* scratch) const;

  Linear linear_;
  DenseMatrix matrix_;
  kernels::DenseProduct ending_;
  int64_t rows_;
  int64_t band_rows_ = 0;
  int64_t bands_ = 0;
  int parts_ = 1;  // into which the threads divide a band's panels
  bool is_parallel_ = false;
  bool reads_in_place_;
  bool refines_;
};

}  // namespace nnshim::cpu
