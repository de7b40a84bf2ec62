// The part of a quantized block's epilogue that depends on how its output is held.
#pragma once

#include "backends/cpu/linear/block.h"

namespace nnshim::cpu {

// `epilogue` is the block's own, with its output set.
void complete_requantization(kernels::Epilogue& epilogue, const Graph& graph, const Block& block);

}  // namespace nnshim::cpu
