// Layers that carry state from step to step.
#pragma once

#include "graph/layers/common.h"

namespace nnshim {

using RecurrentLayers = Family<>;

}  // namespace nnshim
