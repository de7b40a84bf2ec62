// A kernel that can compute any band of its output's rows, so that a chain of them can pass rows along in the cache.
#pragma once

#include <memory>
#include <string>

#include "backends/cpu/linear/block.h"
#include "backends/cpu/linear/image.h"
#include "kernels/gemm.h"

namespace nnshim::cpu {

// Addresses are of pixel (0, 0) of one image, though only the rows that the band needs may be there.
struct Band {
  const std::byte* input = nullptr;
  const std::byte* residual = nullptr;
  std::byte* output = nullptr;
  const std::byte* packed = nullptr;
  std::byte* scratch = nullptr;
  int64_t first_row = 0;
  int64_t rows = 0;
  // Parts divide the output's channels.
  int first_part = 0;
  int end_part = 0;
};

// What a kernel is built for.
struct Wiring {
  kernels::Isa isa;
  int lanes;
  ImageFormat input;
  ImageFormat output;
  kernels::Strides residual = {};
  kernels::Epilogue epilogue = {};
  std::shared_ptr<const std::vector<float>> slopes = nullptr;  // keeps the epilogue's alive
};

class RowKernel {
 public:
  explicit RowKernel(Wiring wiring) : wiring_(std::move(wiring)) {}
  virtual ~RowKernel() = default;

  const Wiring& wiring() const { return wiring_; }
  virtual int parts() const { return 1; }
  virtual size_t scratch_bytes() const { return 0; }
  // The rows start at a multiple of this.
  virtual int row_multiple() const { return 1; }
  virtual void run(const Band& band) const = 0;

 private:
  Wiring wiring_;
};

class WeightedKernel : public RowKernel {
 public:
  using RowKernel::RowKernel;

  virtual size_t packed_bytes() const = 0;
  virtual size_t packing_scratch_bytes() const { return 0; }
  // For WeightStore::derive.
  virtual std::string recipe() const = 0;
  virtual int packing_tasks() const { return parts(); }
  virtual void pack(int task, const std::byte* weights, const std::byte* bias, std::byte* packed,
                    std::byte* scratch) const = 0;
};

// The size of the cache that a core has to itself. It steers speed, never results.
size_t private_cache_bytes();

// Copies a dense image into another format.
std::unique_ptr<RowKernel> make_loader(Wiring wiring);
// The GEMM for the layer's types that takes any matrix.
const kernels::Gemm& general_gemm(const Linear& linear, kernels::Isa isa);
// `weights` is null if they come at run time.
std::unique_ptr<WeightedKernel> make_convolution(Wiring wiring, const Linear& linear, const std::byte* weights);
bool reads_planar(const Linear& linear, kernels::Isa isa);
// Whether a convolution can take a planar image of bytes as well as any other.
bool may_read_planar(const Linear& linear, kernels::Isa isa);
std::unique_ptr<WeightedKernel> make_depthwise(Wiring wiring, const Linear& linear);

// The side of the tiles that suit the layer best. 0, if Winograd's transform would not pay.
int winograd_side(const Linear& linear, kernels::Isa isa, bool relaxed);
// Of the weights, once transformed.
size_t winograd_bytes(const Linear& linear, int side);
std::unique_ptr<WeightedKernel> make_winograd(Wiring wiring, const Linear& linear, int side);

}  // namespace nnshim::cpu
