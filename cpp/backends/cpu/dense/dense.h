#pragma once

#include "backends/cpu/lowering.h"

namespace nnshim::cpu {

// Claims the float layers that gain from the dense kernels, with the scaling, activation and residual after them.
void fuse_dense_layers(Lowering& lowering);

}  // namespace nnshim::cpu
