// Layers that hash or draw at random.
#pragma once

#include "graph/layers/common.h"

namespace nnshim {

using SamplingLayers = Family<>;

}  // namespace nnshim
