// Finds the process's GPU, and says what it can do. Nothing here opens it.
#pragma once

#include "backends/gpu/vulkan/api.h"

namespace nnshim::gpu {

// What Vulkan 1.1 does not promise.
struct Features {
  bool half_arithmetic = false;
  bool dot_products = false;    // of packed bytes
  bool spare_slot = false;      // a shader may bind a fifth storage buffer
  bool unified_memory = false;  // shaders can use the host's memory at full speed
};

struct Adapter {
  Api vk;
  VkPhysicalDevice handle = nullptr;
  VkPhysicalDeviceProperties properties = {};
  VkPhysicalDeviceMemoryProperties memory = {};
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;  // none, if the queue has no clock
  Features features;
  uint32_t generation = 0;  // of the process that found it

  // A child of fork() hangs on its parent's driver, whose threads it lacks.
  bool is_inherited() const;
};

inline constexpr const char* kInheritedReason = "the GPU cannot be used after a fork from a process that had loaded it";

// Looks once. If there is none, throws what is missing.
const Adapter& find_adapter();

}  // namespace nnshim::gpu
