#include "backends/cpu/linear/row_kernel.h"
#include "kernels/pixels.h"

namespace nnshim::cpu {
namespace {

class Loader final : public RowKernel {
 public:
  using RowKernel::RowKernel;

  void run(const Band& band) const override {
    const ImageFormat& from = wiring().input;
    const ImageFormat& to = wiring().output;
    const int64_t channels = from.dims.channels;
    const bool is_flat =
        to.room() == channels && (from.encoding == to.encoding || to.encoding.format != kernels::Format::kFloat32);
    // With no halo at the sides, the band is one long row.
    const int64_t rows_at_once = to.halo.left + to.halo.right == 0 ? band.rows : 1;
    const int64_t pixels = rows_at_once * from.dims.width;
    for (int64_t row = band.first_row; row < band.first_row + band.rows; row += rows_at_once) {
      const std::byte* input = band.input + row * from.strides.row;
      std::byte* output = band.output + row * to.strides.row;
      if (to.is_planar()) {
        kernels_.to_planes(input, from.encoding, channels, output, to.encoding, to.plane_stride, pixels);
      } else if (is_flat) {
        kernels_.recode(input, from.encoding, output, to.encoding, pixels * channels);
      } else {
        kernels_.spread(input, from.encoding, channels, output, to.strides.pixel, pixels);
      }
    }
  }

 private:
  const kernels::PixelKernels& kernels_ = kernels::family<kernels::PixelKernels>(wiring().isa);
};

}  // namespace

std::unique_ptr<RowKernel> make_loader(Wiring wiring) { return std::make_unique<Loader>(std::move(wiring)); }

}  // namespace nnshim::cpu
