// Stands in for Vulkan's loader, and passes everything on to the real one, but for the faults that a test asks for.
#include <dlfcn.h>
#include <string.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

// The call that counts one of these down to 0 fails.
int failing_allocation;
int losing_submission;
int drops_barriers;
int drops_dispatches;
unsigned feigned_vendor;

int live_allocations;
long long allocated_bytes;

#define WRAPPED(X)    \
  X(vkAllocateMemory) \
  X(vkFreeMemory) X(vkQueueSubmit) X(vkCmdPipelineBarrier) X(vkCmdDispatch) X(vkGetPhysicalDeviceProperties)
#define DECLARE(name) static PFN_##name real_##name;
WRAPPED(DECLARE)

static VkResult vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* hooks,
                                 VkDeviceMemory* memory) {
  if (--failing_allocation == 0) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  ++live_allocations;
  allocated_bytes += (long long)info->allocationSize;
  return real_vkAllocateMemory(device, info, hooks, memory);
}

static void vkFreeMemory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* hooks) {
  --live_allocations;
  real_vkFreeMemory(device, memory, hooks);
}

static VkResult vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo* submissions, VkFence fence) {
  return --losing_submission == 0 ? VK_ERROR_DEVICE_LOST : real_vkQueueSubmit(queue, count, submissions, fence);
}

static void vkCmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags from, VkPipelineStageFlags to,
                                 VkDependencyFlags flags, uint32_t count, const VkMemoryBarrier* barriers,
                                 uint32_t buffer_count, const VkBufferMemoryBarrier* buffers, uint32_t image_count,
                                 const VkImageMemoryBarrier* images) {
  if (drops_barriers) return;
  real_vkCmdPipelineBarrier(commands, from, to, flags, count, barriers, buffer_count, buffers, image_count, images);
}

static void vkCmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  if (!drops_dispatches) real_vkCmdDispatch(commands, x, y, z);
}

static void vkGetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  real_vkGetPhysicalDeviceProperties(device, properties);
  if (feigned_vendor != 0) properties->vendorID = feigned_vendor;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* wanted) {
  void* loader = dlopen(REAL_LOADER, RTLD_NOW);
  const PFN_vkVoidFunction real = ((PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr"))(instance, wanted);
#define WRAP(name)                   \
  if (strcmp(wanted, #name) == 0) {  \
    real_##name = (PFN_##name)real;  \
    return (PFN_vkVoidFunction)name; \
  }
  WRAPPED(WRAP)
  return real;
}
