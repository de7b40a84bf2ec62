// Plans all of a graph's linear layers together: what each absorbs, the form of the tensors between them, and which
// run as one chain.
#pragma once

#include "backends/cpu/lowering.h"

namespace nnshim::cpu {

void fuse_linear_layers(Lowering& lowering);

}  // namespace nnshim::cpu
