#pragma once

#include "backends/cpu/choice.h"

namespace nnshim::cpu {

// For a node that does to its first input what `layer` does.
Choice choose_reduction(const Reduce& layer, const Site& site);

}  // namespace nnshim::cpu
