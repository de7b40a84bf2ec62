#include "kernels/simd/attention.h"

namespace nnshim::kernels {

NNSHIM_EXPORT_KERNELS(AttentionKernels, .exact = attention_kernel<FloatArithmetic>())

}  // namespace nnshim::kernels
