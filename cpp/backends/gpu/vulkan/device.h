// An open GPU: its queue and its pipelines, which all compilations share.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "backends/gpu/shaders/interface.h"
#include "backends/gpu/vulkan/adapter.h"

namespace nnshim::gpu {

using Spirv = std::span<const uint32_t>;
using Specialization = std::array<int32_t, kConstantCount>;

// What a pipeline is compiled from.
struct Program {
  Spirv shader;
  Specialization constants = {};

  bool operator<(const Program& other) const {
    return shader.data() != other.shader.data() ? std::less()(shader.data(), other.shader.data())
                                                : constants < other.constants;
  }
};

constexpr VkDescriptorType descriptor_type(uint32_t binding) {
  if (binding <= kSpareSlot) return VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
  return binding == kTableBinding ? VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER : VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
}

class Device;

// Owns Vulkan objects, and destroys them in reverse order. In the child of a fork it abandons them.
class Objects {
 public:
  explicit Objects(const Device& device) : device_(device) {}
  ~Objects() { clear(); }
  Objects(const Objects&) = delete;
  Objects& operator=(const Objects&) = delete;

  template <class Info, class Handle>
  using Create = VkResult(VKAPI_PTR*)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*);
  template <class Handle>
  using Destroy = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);

  template <class Info, class Handle>
  Handle create(Create<Info, Handle> make, Destroy<Handle> destroy, const Info& info, const char* action);
  template <class Handle>
  Handle adopt(Handle handle, Destroy<Handle> destroy) {
    destroyers_.push_back([=](VkDevice device) { destroy(device, handle, nullptr); });
    return handle;
  }
  void clear();

 private:
  const Device& device_;
  std::vector<std::function<void(VkDevice)>> destroyers_;
};

class Device {
 public:
  explicit Device(const Adapter& adapter);
  ~Device() { close(); }
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const Adapter& adapter() const { return adapter_; }
  const Api& vk() const { return adapter_.vk; }
  VkDevice handle() const { return handle_; }
  bool is_lost() const { return is_lost_; }

  // Every shader has the same bindings.
  std::span<const VkDescriptorSetLayoutBinding> bindings() const { return bindings_; }
  VkDescriptorSetLayout set_layout() const { return set_layout_; }
  VkPipelineLayout pipeline_layout() const { return pipeline_layout_; }
  // Each is compiled on first use, beside others on all the cores, and is kept as long as the device.
  std::vector<VkPipeline> pipelines(std::span<const Program> programs);

  // Submits each in turn, and waits for all. Even if it throws, none is still in flight.
  void execute(std::span<const VkCommandBuffer> commands, VkFence fence);

 private:
  void create_layouts();
  void close();
  VkResult compile(const Program& program, VkPipeline& pipeline) const;

  const Adapter& adapter_;
  VkDevice handle_ = nullptr;
  Objects objects_{*this};
  std::vector<VkDescriptorSetLayoutBinding> bindings_;
  VkDescriptorSetLayout set_layout_ = {};
  VkPipelineLayout pipeline_layout_ = {};
  std::atomic<bool> is_lost_ = false;

  std::mutex queue_lock_;
  VkQueue queue_ = nullptr;

  std::mutex pipelines_lock_;
  std::map<Program, VkPipeline> pipelines_;
};

template <class Info, class Handle>
Handle Objects::create(Create<Info, Handle> make, Destroy<Handle> destroy, const Info& info, const char* action) {
  Handle handle = {};
  check(make(device_.handle(), &info, nullptr, &handle), action);
  return adopt(handle, destroy);
}

// Command buffers that are recorded once, and run in order any number of times, by one thread at a time.
class Commands {
 public:
  explicit Commands(Device& device);

  // The one that is being recorded.
  VkCommandBuffer current() const { return buffers_.back(); }
  // What is recorded next goes in a submission of its own.
  void split();
  // Orders all that follows after all that came before.
  void barrier();
  void copy(VkBuffer from, uint64_t from_offset, VkBuffer to, uint64_t to_offset, uint64_t bytes);
  // Ends the recording, and lets the host read what it writes.
  void finish();

  void run() { device_.execute(buffers_, fence_); }

 private:
  void begin();
  void end();
  void show_writes(VkPipelineStageFlags stages, VkAccessFlags accesses);

  Device& device_;
  Objects objects_;
  VkCommandPool pool_;
  VkFence fence_;
  std::vector<VkCommandBuffer> buffers_;
};

}  // namespace nnshim::gpu
