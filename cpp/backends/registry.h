// The backends by name. Each is opened when it is first asked for, and never closed, since a daemon thread may still be
// compiling when the program ends.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "backends/reference/reference_backend.h"

namespace nnshim {

// "reference", "gpu", "cpu", or "cpu:" and an instruction set such as "cpu:avx2". Throws, listing them, on another
// name, and saying what is missing if there is no GPU.
const Backend& find_backend(std::string_view name);
// Those that this machine can run.
std::vector<std::string> backend_names();
// Loads Vulkan to find out.
bool has_gpu();

}  // namespace nnshim
