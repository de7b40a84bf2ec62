// Arm NN's Dequantize takes bytes with one scale. Other narrow weights are spelled out in layers that it runs, and are
// put together again when a file is read, so they stay narrow in the file and in memory.
#pragma once

#include <optional>

#include "graph/builder.h"

namespace nnshim::armnn {

bool needs_spelling_out(const TensorType& weights);
// Adds layers that give the constant's real numbers as float32.
ValueId spell_out(Builder& builder, const Tensor& weights);

// The graph with a Dequantize in place of each such group of layers. Nothing, if it has none.
std::optional<Graph> restore_narrow_weights(const Graph& graph);

}  // namespace nnshim::armnn
