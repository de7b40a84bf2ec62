// The tuned backend.
#pragma once

#include <span>

#include "backends/backend.h"

namespace nnshim {

// On the best instruction set that this processor has.
const Backend& cpu_backend();

// One for each instruction set that it has, best first, named like "cpu:avx2".
std::span<const Backend* const> cpu_backends();

}  // namespace nnshim
