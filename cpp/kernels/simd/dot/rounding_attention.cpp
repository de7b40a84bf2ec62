#include "kernels/simd/attention.h"

namespace nnshim::kernels {

#if defined(__x86_64__)
NNSHIM_EXPORT_KERNELS(RoundingAttentionKernels, .rounding = attention_kernel<ShortArithmetic>())
#else
NNSHIM_EXPORT_KERNELS(RoundingAttentionKernels, .rounding = {})
#endif

}  // namespace nnshim::kernels
