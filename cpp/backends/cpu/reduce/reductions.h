#pragma once

#include "backends/cpu/choice.h"

namespace nnshim::cpu {

// For a node that does to its first input what `layer` does, or with `of_stored_values` to its stored values.
Choice choose_reduction(const Reduce& layer, const Site& site, bool of_stored_values = false);

}  // namespace nnshim::cpu
