#pragma once

#include "backends/cpu/choice.h"

namespace nnshim::cpu {

Choice select(const Site& site);

// Each is in a file of its own, and gives nothing for a layer that is not its concern.
std::optional<Choice> select_linear(const Site& site);

}  // namespace nnshim::cpu
