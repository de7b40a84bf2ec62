// Vulkan's entry points, looked up at run time so that nothing links against its loader.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <vector>

// clang-format off
#define NNSHIM_VULKAN_FUNCTIONS(X)                                                                                   \
  X(vkAllocateCommandBuffers) X(vkAllocateDescriptorSets) X(vkAllocateMemory) X(vkBeginCommandBuffer)                \
  X(vkBindBufferMemory) X(vkCmdBindDescriptorSets) X(vkCmdBindPipeline) X(vkCmdCopyBuffer) X(vkCmdDispatch)          \
  X(vkCmdPipelineBarrier) X(vkCreateBuffer) X(vkCreateBufferView) X(vkCreateCommandPool) X(vkCreateComputePipelines) \
  X(vkCreateDescriptorPool) X(vkCreateDescriptorSetLayout) X(vkCreateDevice) X(vkCreateFence)                        \
  X(vkCreatePipelineLayout) X(vkCreateShaderModule) X(vkDestroyBuffer) X(vkDestroyBufferView)                        \
  X(vkDestroyCommandPool) X(vkDestroyDescriptorPool) X(vkDestroyDescriptorSetLayout) X(vkDestroyDevice)              \
  X(vkDestroyFence) X(vkDestroyPipeline) X(vkDestroyPipelineLayout) X(vkDestroyShaderModule) X(vkCmdPushConstants)   \
  X(vkEndCommandBuffer) X(vkEnumerateDeviceExtensionProperties) X(vkEnumeratePhysicalDevices)                        \
  X(vkFlushMappedMemoryRanges) X(vkFreeMemory) X(vkGetBufferMemoryRequirements) X(vkGetDeviceQueue)                  \
  X(vkGetPhysicalDeviceFeatures2) X(vkGetPhysicalDeviceMemoryProperties) X(vkGetPhysicalDeviceProperties)            \
  X(vkGetPhysicalDeviceProperties2) X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkInvalidateMappedMemoryRanges)    \
  X(vkMapMemory) X(vkQueueSubmit) X(vkQueueWaitIdle) X(vkResetFences) X(vkUpdateDescriptorSets) X(vkWaitForFences)   \
  X(vkCreateQueryPool) X(vkDestroyQueryPool) X(vkCmdResetQueryPool) X(vkCmdWriteTimestamp) X(vkGetQueryPoolResults)
// clang-format on

namespace nnshim::gpu {

struct Api {
#define NNSHIM_DECLARE(name) PFN_##name name = nullptr;
  NNSHIM_VULKAN_FUNCTIONS(NNSHIM_DECLARE)
#undef NNSHIM_DECLARE
};

// Throws unless it is a success. `action` completes "the GPU cannot ...".
void check(VkResult result, const char* action);

// For the functions that are called once for a count, and again for the items.
template <class Item>
std::vector<Item> enumerate(auto function, auto... arguments) {
  uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<Item> items(count);
  function(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

}  // namespace nnshim::gpu
