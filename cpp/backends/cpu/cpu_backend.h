// The tuned backend.
#pragma once

#include <span>

#include "backends/backend.h"

namespace nnshim {

// "cpu", on the best instruction set that this processor has; then one for each, best first, named like "cpu:avx2".
std::span<const Backend* const> cpu_backends();

}  // namespace nnshim
