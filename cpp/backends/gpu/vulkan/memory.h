// The GPU's memory.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "backends/gpu/vulkan/device.h"

namespace nnshim::gpu {

// The most that any device asks of a binding's offset.
inline constexpr uint64_t kBindingAlignment = 256;

enum class MemoryUse {
  kScratch,    // only shaders touch it
  kConstants,  // written once: directly if memory is unified, else by a copy
  kExchange,   // the host writes and reads it in every run
};

class DeviceBuffer {
 public:
  DeviceBuffer(std::shared_ptr<Device> device, uint64_t bytes, MemoryUse use);

  VkBuffer handle() const { return handle_; }
  uint64_t size() const { return size_; }
  // Null if the host cannot reach it.
  std::byte* mapped() const { return mapped_; }
  // After the host has written, and before it reads.
  void flush() const;
  void invalidate() const;

 private:
  VkMappedMemoryRange whole() const;

  std::shared_ptr<Device> device_;
  std::shared_ptr<void> charge_;
  Objects objects_;
  uint64_t size_;
  VkBuffer handle_ = {};
  VkDeviceMemory memory_ = {};
  std::byte* mapped_ = nullptr;
};

struct Region {
  std::shared_ptr<const DeviceBuffer> buffer = nullptr;
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

// Puts constants on the device. Small ones share buffers, since a device may allow only 4096 allocations.
class Uploader {
 public:
  explicit Uploader(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  Region upload(std::span<const std::byte> data);

 private:
  Region allocate(uint64_t bytes);

  std::shared_ptr<Device> device_;
  Region spare_;
  std::optional<DeviceBuffer> staging_;
  uint64_t uploaded_ = 0;
};

}  // namespace nnshim::gpu
