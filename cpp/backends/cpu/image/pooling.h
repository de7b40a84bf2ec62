#pragma once

#include "graph/graph.h"
#include "kernels/isa.h"

namespace nnshim::cpu {

// Whether the layer, given float16, would compute in it.
bool pools_halves(const Pooling2d& layer, const Shape& input, kernels::Isa isa);

}  // namespace nnshim::cpu
