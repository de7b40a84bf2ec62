// The compiled shaders, which the build embeds.
#pragma once

#include <string_view>

#include "backends/gpu/vulkan/device.h"

namespace nnshim::gpu {

// By its file's stem, or for a variant such as "convolution_FLOAT_4x2".
Spirv shader_named(std::string_view name);

}  // namespace nnshim::gpu
