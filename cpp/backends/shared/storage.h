// The kernels of the StorageLayers. They are plain loops that the memory's speed bounds, so all backends share them.
#pragma once

#include <span>

#include "backends/kernel.h"
#include "graph/layer.h"

namespace nnshim {

// `layer` is one of them. The run fails if it cannot give the output's type.
void run_storage_layer(const Layer& layer, std::span<const TensorType> inputs, const TensorType& output,
                       const KernelContext& context);

}  // namespace nnshim
