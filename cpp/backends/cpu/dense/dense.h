#pragma once

#include "backends/cpu/lowering.h"

namespace nnshim::cpu {

// Claims each attention that lies between two dynamic-range products, for the kernel that rounds to 16 bits. Beside
// their 8, that loses nothing. It must come before they are claimed.
void fuse_rounded_attention(Lowering& lowering);

// Claims the float layers that gain from the dense kernels, with the scaling, activation and residual after them.
void fuse_dense_layers(Lowering& lowering);

}  // namespace nnshim::cpu
