// The backend for Vulkan 1.1. docs/gpu.md describes it.
#pragma once

#include "backends/backend.h"

namespace nnshim {

// The first call loads Vulkan. Throws one line that says what is missing, if there is no GPU to use.
const Backend& gpu_backend();

}  // namespace nnshim
