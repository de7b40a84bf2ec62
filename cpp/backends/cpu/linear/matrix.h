// A weight matrix as the GEMM kernel wants it: how it divides into panels, how to pack them, and how to multiply.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "kernels/gemm.h"
#include "kernels/isa.h"

namespace nnshim::cpu {

// How `gemm` reads the numbers of a tensor that is stored this way.
kernels::Encoding encoding_for(const kernels::Gemm& gemm, kernels::Encoding stored);

struct MatrixSpec {
  int rows = 0;  // one for each output channel
  // A row's weights come in runs. The inputs that one run meets lie side by side in memory.
  int runs = 1;
  int run_length = 0;
  int groups = 1;            // each takes its share of the rows, and reads the inputs after the last group's
  bool depth_major = false;  // the weights are [depth, rows]

  // For 8-bit weights.
  kernels::Encoding encoding = {};
  int32_t input_zero = 0;
  std::vector<float> scales = {};  // from a row's sum to its output
};

const kernels::Gemm& fastest_gemm(kernels::Isa isa, const MatrixSpec& spec);

class Matrix {
 public:
  // Without `weights`, it leaves room for the worst that could come.
  Matrix(const kernels::Gemm& gemm, MatrixSpec spec, const std::byte* weights);

  int panels() const { return static_cast<int>(panels_.size()); }
  size_t packed_bytes() const { return packed_bytes_; }
  size_t scratch_bytes() const;
  // Equal for matrices that pack the same weights and bias into the same bytes.
  std::string recipe() const;

  // `bias` may be null. `packed` is aligned to 64 bytes, and must stay where it is.
  void pack(int panel, const std::byte* weights, const std::byte* bias, std::byte* packed, std::byte* scratch) const;
  // The same, for weights that are made a panel at a time: `rows` holds only the panel's own.
  void pack_rows(int panel, const std::byte* rows, const std::byte* bias, std::byte* packed, std::byte* scratch) const;
  // The panel's first row, and its count of them.
  std::pair<int, int> rows_of(int panel) const { return {panels_[panel].first_row, panels_[panel].rows}; }

  // The weights that the panel's rows have for one input, side by side. Only for GemmKernels::floats.
  const float* packed_column(int panel, const std::byte* packed, int input) const;

  // The table for PanelProduct::step_offsets, given the byte offset at which each run's inputs start.
  std::vector<ptrdiff_t> step_offsets(const std::vector<ptrdiff_t>& run_offsets) const;

  // `product` holds all but the fields that describe the panel, with addresses at channel 0. An output pixel has
  // `room` for at least as many channels as there are rows.
  void multiply(int panel, const std::byte* packed, kernels::PanelProduct product, ptrdiff_t room) const;

 private:
  struct Panel {
    int first_row;
    int rows;
    int vectors;
    int group;
    size_t offset;
    size_t extras_offset = 0;
    int extra_steps = 0;
  };

  ptrdiff_t row_stride() const { return spec_.depth_major ? 1 : ptrdiff_t{spec_.runs} * spec_.run_length; }
  const std::byte* rows_in(const std::byte* weights, const Panel& panel) const;
  kernels::PanelSource source(const Panel& panel, const std::byte* rows, const std::byte* bias) const;

  const kernels::Gemm* gemm_;
  MatrixSpec spec_;
  int run_steps_;
  int steps_ = spec_.runs * run_steps_;
  std::vector<Panel> panels_;
  size_t packed_bytes_ = 0;
};

}  // namespace nnshim::cpu
