#include "backends/gpu/vulkan/executable.h"

#include <algorithm>
#include <utility>

#include "backends/gpu/vulkan/stopwatch.h"
#include "backends/memory_plan.h"
#include "base/error.h"
#include "base/math.h"

namespace nnshim::gpu {
namespace {

using Bindings = std::array<VkDescriptorBufferInfo, kSpareSlot + 1>;

constexpr int64_t kMostGroupsAlongAxis = 65535;

// A watchdog resets a GPU that spends long on one submission. These are some 50 ms on a slow one of each kind.
int64_t most_work_in_submission(const Adapter& adapter) {
  return int64_t{1} << (adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 34 : 30);
}

// What the dispatches since the last barrier have touched.
class Hazards {
 public:
  // Returns whether a barrier must come first.
  bool add(const Bindings& next) {
    constexpr size_t kMostUnordered = 32;
    const auto conflicts = [&](const Bindings& earlier) {
      return touches(next, earlier[0]) || touches(earlier, next[0]);
    };
    const bool must_wait =
        unordered_.size() == kMostUnordered || std::any_of(unordered_.begin(), unordered_.end(), conflicts);
    if (must_wait) unordered_.clear();
    unordered_.push_back(next);
    return must_wait;
  }

 private:
  static bool touches(const Bindings& bindings, const VkDescriptorBufferInfo& written) {
    return std::any_of(bindings.begin(), bindings.end(), [&](const VkDescriptorBufferInfo& bound) {
      return bound.buffer == written.buffer && bound.offset < written.offset + written.range &&
             written.offset < bound.offset + bound.range;
    });
  }

  std::vector<Bindings> unordered_;
};

}  // namespace

class Executable::Lane {
 public:
  Lane(const Executable& owner, bool is_timed)
      : owner_(owner),
        device_(*owner.device_),
        arena_(owner.device_, owner.arena_bytes_, MemoryUse::kScratch),
        exchange_(owner.device_, owner.exchange_bytes_, MemoryUse::kExchange),
        objects_(device_),
        pool_(create_pool()),
        commands_(device_) {
    record(is_timed && device_.adapter().timestamp_bits > 0);
  }

  std::vector<std::chrono::nanoseconds> run(Exchange write_input, Exchange read_output) {
    for (const StorageId id : owner_.inputs_) write_input(id, exchange_.mapped() + *owner_.homes_[id].in_exchange);
    exchange_.flush();
    commands_.run();
    exchange_.invalidate();
    for (const StorageId id : owner_.outputs_) read_output(id, exchange_.mapped() + *owner_.homes_[id].in_exchange);
    return stopwatch_ ? stopwatch_->laps() : std::vector<std::chrono::nanoseconds>();
  }

 private:
  VkDescriptorPool create_pool() {
    const auto sets = static_cast<uint32_t>(std::max<size_t>(owner_.launches_.size(), 1));
    std::vector<VkDescriptorPoolSize> sizes;
    for (const VkDescriptorSetLayoutBinding& binding : device_.bindings()) {
      if (sizes.empty() || sizes.back().type != binding.descriptorType) sizes.push_back({binding.descriptorType, 0});
      sizes.back().descriptorCount += sets;
    }
    const VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                          .maxSets = sets,
                                          .poolSizeCount = static_cast<uint32_t>(sizes.size()),
                                          .pPoolSizes = sizes.data()};
    return objects_.create(device_.vk().vkCreateDescriptorPool, device_.vk().vkDestroyDescriptorPool, info,
                           "allocate descriptors");
  }

  // Each tensor's exact range, so that validation sees an overrun.
  VkDescriptorBufferInfo binding_of(StorageId id) const {
    const Storage& storage = owner_.storages_[id];
    if (storage.constant) return {storage.constant->buffer->handle(), storage.constant->offset, storage.bytes};
    const Home& home = owner_.homes_[id];
    if (home.in_arena) return {arena_.handle(), *home.in_arena, storage.bytes};
    return {exchange_.handle(), *home.in_exchange, storage.bytes};
  }

  VkDescriptorSet describe(const Launch& launch, const Bindings& bindings) {
    VkDescriptorSetLayout layout = device_.set_layout();
    const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                           .descriptorPool = pool_,
                                           .descriptorSetCount = 1,
                                           .pSetLayouts = &layout};
    VkDescriptorSet set = {};
    check(device_.vk().vkAllocateDescriptorSets(device_.handle(), &info, &set), "allocate descriptors");
    std::vector<VkWriteDescriptorSet> writes;
    for (const VkDescriptorSetLayoutBinding& bound : device_.bindings()) {
      const VkDescriptorBufferInfo& parameters = bound.binding == kCommonBinding ? launch.common : launch.own;
      // Vulkan reads whichever of the two the type calls for.
      writes.push_back({.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                        .dstSet = set,
                        .dstBinding = bound.binding,
                        .descriptorCount = 1,
                        .descriptorType = bound.descriptorType,
                        .pBufferInfo = bound.binding < bindings.size() ? &bindings[bound.binding] : &parameters,
                        .pTexelBufferView = &launch.table});
    }
    device_.vk().vkUpdateDescriptorSets(device_.handle(), writes.size(), writes.data(), 0, nullptr);
    return set;
  }

  void record_launches(bool is_timed) {
    if (is_timed) stopwatch_.emplace(device_, commands_, owner_.launches_.size());
    const Api& vk = device_.vk();
    Hazards hazards;
    int64_t work = 0;
    for (const Launch& launch : owner_.launches_) {
      if (work > 0 && work + launch.work > most_work_in_submission(device_.adapter())) {
        commands_.split();
        work = 0;
      }
      work += launch.work;
      Bindings bindings;
      // A slot that is never read must still be bound to something.
      for (size_t s = 0; s < bindings.size(); ++s)
        bindings[s] = launch.slots[s] == kNoStorage ? launch.common : binding_of(launch.slots[s]);
      if (hazards.add(bindings) && !is_timed) commands_.barrier();

      VkDescriptorSet set = describe(launch, bindings);
      vk.vkCmdBindPipeline(commands_.current(), VK_PIPELINE_BIND_POINT_COMPUTE, launch.pipeline);
      vk.vkCmdBindDescriptorSets(commands_.current(), VK_PIPELINE_BIND_POINT_COMPUTE, device_.pipeline_layout(), 0, 1,
                                 &set, 0, nullptr);
      if (!launch.pushed.empty()) {
        vk.vkCmdPushConstants(commands_.current(), device_.pipeline_layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                              launch.pushed.size(), launch.pushed.data());
      }
      const int64_t rows = ceil_div(launch.groups, kMostGroupsAlongAxis);
      vk.vkCmdDispatch(commands_.current(), ceil_div(launch.groups, rows), rows, 1);
      if (is_timed) stopwatch_->lap(commands_);
    }
  }

  void record(bool is_timed) {
    if (device_.adapter().features.unified_memory) {
      record_launches(is_timed);
    } else {
      for (const StorageId id : owner_.inputs_) {
        const auto& [in_arena, in_exchange] = owner_.homes_[id];
        commands_.copy(exchange_.handle(), *in_exchange, arena_.handle(), *in_arena, owner_.storages_[id].bytes);
      }
      commands_.barrier();
      record_launches(is_timed);
      commands_.barrier();
      for (const StorageId id : owner_.outputs_) {
        const auto& [in_arena, in_exchange] = owner_.homes_[id];
        commands_.copy(arena_.handle(), *in_arena, exchange_.handle(), *in_exchange, owner_.storages_[id].bytes);
      }
    }
    commands_.finish();
  }

  const Executable& owner_;
  Device& device_;
  DeviceBuffer arena_;
  DeviceBuffer exchange_;
  Objects objects_;
  VkDescriptorPool pool_;
  std::optional<Stopwatch> stopwatch_;
  Commands commands_;
};

Executable::Executable(std::shared_ptr<Device> device, std::vector<Storage> storages,
                       std::span<const Dispatch> dispatches)
    : device_(std::move(device)), storages_(std::move(storages)), homes_(storages_.size()), views_(*device_) {
  prepare_launches(dispatches);
  plan_memory();
  *lanes_.borrow() = std::make_unique<Lane>(*this, /*is_timed=*/false);
}

Executable::~Executable() = default;

void Executable::prepare_launches(std::span<const Dispatch> dispatches) {
  std::vector<std::byte> all(kBindingAlignment);  // what has no parameters or no table gets these zeros
  const auto append = [&](std::span<const std::byte> data) -> VkDescriptorBufferInfo {
    if (data.empty()) return {{}, 0, kBindingAlignment};
    const size_t offset = all.size();
    all.resize(offset + round_up(data.size(), kBindingAlignment));
    std::copy(data.begin(), data.end(), &all[offset]);
    return {{}, offset, data.size()};
  };
  std::vector<Program> programs;
  for (const Dispatch& dispatch : dispatches) programs.push_back(dispatch.program);
  const std::vector<VkPipeline> pipelines = device_->pipelines(programs);
  std::vector<VkDescriptorBufferInfo> tables;
  for (const Dispatch& dispatch : dispatches) {
    launches_.push_back({.pipeline = pipelines[launches_.size()],
                         .slots = dispatch.slots,
                         .common = append(std::as_bytes(std::span(&dispatch.common, 1))),
                         .own = append(dispatch.own),
                         .pushed = dispatch.pushed,
                         .groups = dispatch.groups,
                         .work = dispatch.work});
    tables.push_back(append(std::as_bytes(std::span(dispatch.table))));
  }

  parameters_ = Uploader(device_).upload(all);
  for (size_t i = 0; i < launches_.size(); ++i) {
    for (VkDescriptorBufferInfo* block : {&launches_[i].common, &launches_[i].own, &tables[i]}) {
      block->buffer = parameters_.buffer->handle();
      block->offset += parameters_.offset;
    }
    const VkBufferViewCreateInfo view{.sType = VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
                                      .buffer = tables[i].buffer,
                                      .format = VK_FORMAT_R32G32B32A32_UINT,
                                      .offset = tables[i].offset,
                                      .range = tables[i].range};
    launches_[i].table =
        views_.create(device_->vk().vkCreateBufferView, device_->vk().vkDestroyBufferView, view, "allocate a table");
  }
}

void Executable::plan_memory() {
  MemoryPlanner planner;
  const auto padded = [&](StorageId id) { return round_up(storages_[id].bytes, kBindingAlignment); };
  const bool is_unified = device_->adapter().features.unified_memory;
  for (StorageId id = 0; id < std::ssize(storages_); ++id) {
    const Storage::Role role = storages_[id].role;
    if (role != Storage::Role::kInput && role != Storage::Role::kOutput) continue;
    (role == Storage::Role::kInput ? inputs_ : outputs_).push_back(id);
    homes_[id].in_exchange = std::exchange(exchange_bytes_, exchange_bytes_ + padded(id));
    if (!is_unified) homes_[id].in_arena = planner.allocate(padded(id)).offset;
  }

  const auto for_each_scratch = [&](const Launch& launch, auto visit) {
    for (const StorageId id : launch.slots) {
      if (id != kNoStorage && storages_[id].role == Storage::Role::kScratch) visit(id);
    }
  };
  std::vector<int> uses_left(storages_.size());
  for (const Launch& launch : launches_) for_each_scratch(launch, [&](StorageId id) { ++uses_left[id]; });
  std::vector<MemoryPlanner::Block> blocks(storages_.size());
  for (const Launch& launch : launches_) {
    for_each_scratch(launch, [&](StorageId id) {
      if (!homes_[id].in_arena) homes_[id].in_arena = (blocks[id] = planner.allocate(padded(id))).offset;
    });
    for_each_scratch(launch, [&](StorageId id) {
      if (--uses_left[id] == 0) planner.release(blocks[id]);
    });
  }
  arena_bytes_ = planner.arena_bytes();
}

std::vector<std::chrono::nanoseconds> Executable::run(Exchange write_input, Exchange read_output, bool is_timed) const {
  if (device_->adapter().is_inherited()) fail(ErrorKind::kState, kInheritedReason);
  const auto loan = (is_timed ? timed_lanes_ : lanes_).borrow();
  if (!*loan) *loan = std::make_unique<Lane>(*this, is_timed);
  return (*loan)->run(write_input, read_output);
}

}  // namespace nnshim::gpu
