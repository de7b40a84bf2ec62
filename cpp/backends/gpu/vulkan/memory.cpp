#include "backends/gpu/vulkan/memory.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "base/math.h"
#include "base/memory_budget.h"

namespace nnshim::gpu {
namespace {

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kVisible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

// Vulkan lists the types so that the first with some properties has no needless others.
uint32_t memory_type(const Adapter& adapter, uint32_t allowed, VkMemoryPropertyFlags needed,
                     VkMemoryPropertyFlags liked) {
  for (const VkMemoryPropertyFlags flags : {needed | liked, needed}) {
    for (uint32_t i = 0; i < adapter.memory.memoryTypeCount; ++i) {
      if ((allowed >> i & 1) != 0 && (adapter.memory.memoryTypes[i].propertyFlags & flags) == flags) return i;
    }
  }
  fail(ErrorKind::kSystem, "the GPU has no memory of the kind that a buffer needs");
}

}  // namespace

DeviceBuffer::DeviceBuffer(std::shared_ptr<Device> device, uint64_t bytes, MemoryUse use)
    : device_(std::move(device)),
      charge_(MemoryBudget::charge(bytes)),
      objects_(*device_),
      size_(std::max(bytes, kBindingAlignment)) {
  const Api& vk = device_->vk();
  const VkBufferUsageFlags as_parameters =
      VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT;
  const VkBufferCreateInfo buffer{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                  .size = size_,
                                  .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                           VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                           (use == MemoryUse::kConstants ? as_parameters : 0)};
  handle_ = objects_.create(vk.vkCreateBuffer, vk.vkDestroyBuffer, buffer, "allocate a buffer");

  VkMemoryRequirements needs;
  vk.vkGetBufferMemoryRequirements(device_->handle(), handle_, &needs);
  const bool is_mapped =
      use == MemoryUse::kExchange || (use == MemoryUse::kConstants && device_->adapter().features.unified_memory);
  const VkMemoryAllocateInfo memory{
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
      .allocationSize = needs.size,
      .memoryTypeIndex = memory_type(device_->adapter(), needs.memoryTypeBits, is_mapped ? kVisible : 0,
                                     use == MemoryUse::kExchange ? kCached : kLocal)};
  memory_ = objects_.create(vk.vkAllocateMemory, vk.vkFreeMemory, memory, str("allocate ", size_, " bytes").c_str());
  check(vk.vkBindBufferMemory(device_->handle(), handle_, memory_, 0), "allocate a buffer");
  if (!is_mapped) return;
  void* address = nullptr;
  check(vk.vkMapMemory(device_->handle(), memory_, 0, VK_WHOLE_SIZE, 0, &address), "map a buffer");
  mapped_ = static_cast<std::byte*>(address);
}

VkMappedMemoryRange DeviceBuffer::whole() const {
  return {.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, .memory = memory_, .size = VK_WHOLE_SIZE};
}

void DeviceBuffer::flush() const {
  const VkMappedMemoryRange range = whole();
  check(device_->vk().vkFlushMappedMemoryRanges(device_->handle(), 1, &range), "be sent data");
}

void DeviceBuffer::invalidate() const {
  const VkMappedMemoryRange range = whole();
  check(device_->vk().vkInvalidateMappedMemoryRanges(device_->handle(), 1, &range), "give back data");
}

Region Uploader::allocate(uint64_t bytes) {
  constexpr uint64_t kLargestSlab = uint64_t{8} << 20;
  const uint64_t padded = round_up(bytes, kBindingAlignment);
  uploaded_ += padded;
  if (padded > spare_.bytes) {
    const uint64_t slab = std::min(uploaded_ / 2, kLargestSlab);
    const bool is_large = padded > slab / 4;
    const auto buffer = std::make_shared<DeviceBuffer>(device_, is_large ? padded : slab, MemoryUse::kConstants);
    if (is_large) return {buffer, 0, bytes};
    spare_ = {buffer, 0, slab};
  }
  spare_.offset += padded;
  spare_.bytes -= padded;
  return {spare_.buffer, spare_.offset - padded, bytes};
}

Region Uploader::upload(std::span<const std::byte> data) {
  Region region = allocate(data.size());
  if (region.buffer->mapped() != nullptr) {
    std::memcpy(region.buffer->mapped() + region.offset, data.data(), data.size());
    region.buffer->flush();
    return region;
  }
  // Host memory that a GPU can read is slow to allocate.
  if (!staging_ || staging_->size() < data.size())
    staging_.emplace(device_, std::bit_ceil(data.size()), MemoryUse::kExchange);
  std::memcpy(staging_->mapped(), data.data(), data.size());
  staging_->flush();
  Commands commands(*device_);
  commands.copy(staging_->handle(), 0, region.buffer->handle(), region.offset, data.size());
  commands.barrier();
  commands.finish();
  commands.run();
  return region;
}

}  // namespace nnshim::gpu
