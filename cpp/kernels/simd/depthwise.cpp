#include "kernels/simd/real_depthwise.h"

namespace nnshim::kernels {
namespace {

void pack(const DepthwiseFilters& filters, int first_channel, std::byte* packed) {
  auto* vectors = reinterpret_cast<float*>(packed);
  const Vec<float> bias = filters.scales != nullptr
                              ? hn::ConvertTo(kF32, load_channels<int32_t>(filters, filters.bias, first_channel))
                              : load_channels<float>(filters, filters.bias, first_channel);
  hn::Store(bias, kF32, vectors);
  hn::Store(load_channels<float>(filters, filters.scales, first_channel), kF32, vectors + kLanes);
  for (ptrdiff_t tap = 0; tap < ptrdiff_t{filters.across.size} * filters.down.size; ++tap) {
    hn::Store(load_tap(filters, tap, first_channel), kF32, vectors + (2 + tap) * kLanes);
  }
}

}  // namespace

NNSHIM_EXPORT_KERNELS(FloatDepthwiseKernels, Depthwise{packed_bytes, pack, convolve<Vec<float>>})

}  // namespace nnshim::kernels
