// Restates layers in the forms that stock Arm NN loads and runs, wherever those mean the same.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace nnshim::armnn {

// Nothing if the graph is fit as it is. Each new layer has the origin of the one that it helps to replace.
std::optional<Graph> to_stock(const Graph& graph);

// Whether the schema has no table that can hold the node.
bool needs_stand_in(NodeView node);

// Whether an int32 bias carries the scale that its layer gives it. We never look at that, but Arm NN does.
bool is_scaled_bias(const TensorType& bias, const TensorType& input, const TensorType& weights);

using BiasedLayers =
    Family<Convolution2d, DepthwiseConvolution2d, TransposeConvolution2d, Convolution3d, FullyConnected>;

}  // namespace nnshim::armnn
