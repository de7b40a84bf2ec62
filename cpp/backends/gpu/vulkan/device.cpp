#include "backends/gpu/vulkan/device.h"

#include <algorithm>
#include <set>
#include <thread>
#include <utility>

#include "base/interrupt.h"
#include "base/thread_pool.h"

namespace nnshim::gpu {
namespace {

constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

// A shader takes tens of milliseconds to compile, and as many megabytes.
constexpr unsigned kMostCompilingThreads = 8;
constexpr int64_t kJobsBetweenPolls = 4;  // for each thread

VkDevice create_device(const Adapter& adapter) {
  std::vector<const char*> extensions;
  void* chain = nullptr;
  const auto enable = [&](const char* extension, auto& feature) {
    extensions.push_back(extension);
    feature.pNext = std::exchange(chain, &feature);
  };
  VkPhysicalDeviceShaderFloat16Int8Features halves{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES, .shaderFloat16 = VK_TRUE};
  if (adapter.features.half_arithmetic) enable(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, halves);
  VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR dots{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR,
      .shaderIntegerDotProduct = VK_TRUE};
  if (adapter.features.dot_products) enable(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, dots);

  const float priority = 0.5F;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = chain,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};
  VkDevice device = nullptr;
  check(adapter.vk.vkCreateDevice(adapter.handle, &info, nullptr, &device), "be opened");
  return device;
}

}  // namespace

void Objects::clear() {
  for (; !destroyers_.empty(); destroyers_.pop_back()) {
    if (!device_.adapter().is_inherited()) destroyers_.back()(device_.handle());
  }
}

Device::Device(const Adapter& adapter) : adapter_(adapter), handle_(create_device(adapter)) {
  vk().vkGetDeviceQueue(handle_, adapter.queue_family, 0, &queue_);
  try {
    create_layouts();
  } catch (...) {
    close();
    throw;
  }
}

void Device::close() {
  objects_.clear();
  if (!adapter_.is_inherited()) vk().vkDestroyDevice(handle_, nullptr);
}

void Device::create_layouts() {
  for (uint32_t binding = 0; binding <= kTableBinding; ++binding) {
    if (binding == kSpareSlot && !adapter_.features.spare_slot) continue;
    bindings_.push_back({binding, descriptor_type(binding), 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  const VkDescriptorSetLayoutCreateInfo set{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                            .bindingCount = static_cast<uint32_t>(bindings_.size()),
                                            .pBindings = bindings_.data()};
  set_layout_ = objects_.create(vk().vkCreateDescriptorSetLayout, vk().vkDestroyDescriptorSetLayout, set, "be opened");
  const VkPushConstantRange pushed{VK_SHADER_STAGE_COMPUTE_BIT, 0, kMostPushedBytes};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .setLayoutCount = 1,
                                          .pSetLayouts = &set_layout_,
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &pushed};
  pipeline_layout_ = objects_.create(vk().vkCreatePipelineLayout, vk().vkDestroyPipelineLayout, layout, "be opened");
}

VkResult Device::compile(const Program& program, VkPipeline& pipeline) const {
  const auto& [shader, constants] = program;
  const VkShaderModuleCreateInfo code{
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = shader.size_bytes(), .pCode = shader.data()};
  VkShaderModule module = {};
  if (const VkResult result = vk().vkCreateShaderModule(handle_, &code, nullptr, &module); result != VK_SUCCESS)
    return result;

  std::array<VkSpecializationMapEntry, kConstantCount> entries{};
  for (uint32_t id = 0; id < entries.size(); ++id) entries[id] = {id, id * uint32_t{sizeof(int32_t)}, sizeof(int32_t)};
  const VkSpecializationInfo specialization{entries.size(), entries.data(), sizeof constants, constants.data()};
  const VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                         .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                   .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                   .module = module,
                                                   .pName = "main",
                                                   .pSpecializationInfo = &specialization},
                                         .layout = pipeline_layout_};
  const VkResult result = vk().vkCreateComputePipelines(handle_, {}, 1, &info, nullptr, &pipeline);
  vk().vkDestroyShaderModule(handle_, module, nullptr);
  return result;
}

std::vector<VkPipeline> Device::pipelines(std::span<const Program> programs) {
  const std::scoped_lock lock(pipelines_lock_);
  std::set<Program> unknown;
  for (const Program& program : programs) {
    if (!pipelines_.contains(program)) unknown.insert(program);
  }

  struct Job {
    Program program;
    VkPipeline pipeline = {};
    VkResult result = VK_SUCCESS;
  };
  ThreadPool pool(static_cast<int>(std::clamp(std::thread::hardware_concurrency(), 1U, kMostCompilingThreads)));
  while (!unknown.empty()) {
    poll_interrupt();
    std::vector<Job> jobs;
    while (!unknown.empty() && std::ssize(jobs) < kJobsBetweenPolls * pool.threads())
      jobs.push_back({unknown.extract(unknown.begin()).value()});
    Team(pool).parallel_for(std::ssize(jobs), [&](int64_t i, int /*thread*/) {
      jobs[i].result = compile(jobs[i].program, jobs[i].pipeline);
    });
    for (const Job& job : jobs) {
      if (job.result == VK_SUCCESS) pipelines_[job.program] = objects_.adopt(job.pipeline, vk().vkDestroyPipeline);
    }
    for (const Job& job : jobs) check(job.result, "compile a shader");
  }

  std::vector<VkPipeline> found;
  for (const Program& program : programs) found.push_back(pipelines_.at(program));
  return found;
}

void Device::execute(std::span<const VkCommandBuffer> commands, VkFence fence) {
  VkResult result = is_lost_ ? VK_ERROR_DEVICE_LOST : vk().vkResetFences(handle_, 1, &fence);
  for (size_t i = 0; i < commands.size() && result == VK_SUCCESS; ++i) {
    const VkSubmitInfo submission{
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands[i]};
    const std::scoped_lock lock(queue_lock_);
    result = vk().vkQueueSubmit(queue_, 1, &submission, i + 1 == commands.size() ? fence : VkFence{});
  }
  if (result == VK_SUCCESS) result = vk().vkWaitForFences(handle_, 1, &fence, VK_TRUE, UINT64_MAX);
  if (result == VK_SUCCESS) return;

  const std::scoped_lock lock(queue_lock_);
  if (vk().vkQueueWaitIdle(queue_) != VK_SUCCESS || result == VK_ERROR_DEVICE_LOST) is_lost_ = true;
  check(result, "run");
}

Commands::Commands(Device& device)
    : device_(device),
      objects_(device),
      pool_(objects_.create(
          device.vk().vkCreateCommandPool, device.vk().vkDestroyCommandPool,
          {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = device.adapter().queue_family},
          "record commands")),
      fence_(objects_.create(device.vk().vkCreateFence, device.vk().vkDestroyFence,
                             {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "make a fence")) {
  begin();
}

void Commands::begin() {
  const VkCommandBufferAllocateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_, .commandBufferCount = 1};
  check(device_.vk().vkAllocateCommandBuffers(device_.handle(), &info, &buffers_.emplace_back()), "record commands");
  const VkCommandBufferBeginInfo beginning{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(device_.vk().vkBeginCommandBuffer(current(), &beginning), "record commands");
}

void Commands::end() { check(device_.vk().vkEndCommandBuffer(current()), "record commands"); }

void Commands::split() {
  end();
  begin();
}

void Commands::show_writes(VkPipelineStageFlags stages, VkAccessFlags accesses) {
  const VkMemoryBarrier all{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = kWrites, .dstAccessMask = accesses};
  device_.vk().vkCmdPipelineBarrier(current(), kStages, stages, 0, 1, &all, 0, nullptr, 0, nullptr);
}

void Commands::barrier() { show_writes(kStages, kWrites | kReads); }

void Commands::copy(VkBuffer from, uint64_t from_offset, VkBuffer to, uint64_t to_offset, uint64_t bytes) {
  const VkBufferCopy region{from_offset, to_offset, bytes};
  device_.vk().vkCmdCopyBuffer(current(), from, to, 1, &region);
}

void Commands::finish() {
  show_writes(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  end();
}

}  // namespace nnshim::gpu
