#pragma once

#include <span>
#include <utility>
#include <vector>

#include "backends/cpu/linear/matrix.h"
#include "backends/cpu/recurrent/recurrence.h"
#include "base/math.h"

namespace nnshim::cpu::recurrent {

// Shares out one buffer. Each part is aligned, and may be read a little past its end.
class Workspace {
 public:
  size_t take(size_t bytes) {
    return std::exchange(size_, size_ + round_up(bytes + Buffer::kSlack, Buffer::kAlignment));
  }
  size_t size() const { return size_; }

 private:
  size_t size_ = 0;
};

bool is_constant(NodeView node, Roles::Weights weights);

// Rows times one of a node's weight matrices, into floats, or int32 if they are quantized.
class Product {
 public:
  // `input_zero` is that of the rows as the GEMM reads them.
  Product(Lowering& lowering, NodeView node, Roles::Weights weights, const kernels::Gemm& gemm, int32_t input_zero,
          Workspace& workspace);

  int64_t weights() const { return weight_count_; }
  size_t scratch_bytes() const { return matrix_.scratch_bytes(); }

  // Packs the weights, unless they are constant and so are packed already.
  void begin(const KernelContext& context, std::byte* workspace) const;

  // Does one of `parts` shares of the output channels. A row of `output` has room for whole vectors.
  void multiply(const std::byte* workspace, std::span<const kernels::Pixel> rows, const std::byte* input,
                std::byte* output, int64_t part, int64_t parts) const;

 private:
  void pack(const std::byte* weights, const std::byte* bias, std::byte* packed, std::byte* scratch) const;

  Roles::Weights inputs_;
  int64_t weight_count_;
  ptrdiff_t room_;
  Matrix matrix_;
  std::vector<ptrdiff_t> step_offsets_;
  Bytes packed_;
  size_t packed_offset_ = 0;
};

}  // namespace nnshim::cpu::recurrent
