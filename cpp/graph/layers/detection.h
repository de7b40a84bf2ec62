// Layers that work on boxes and regions of interest.
#pragma once

#include "graph/layers/common.h"

namespace nnshim {

using DetectionLayers = Family<>;

}  // namespace nnshim
