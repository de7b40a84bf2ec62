#include "backends/gpu/vulkan/stopwatch.h"

#include <cmath>

namespace nnshim::gpu {

Stopwatch::Stopwatch(const Device& device, Commands& commands, size_t most_laps) : device_(device), objects_(device) {
  const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                   .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                   .queryCount = static_cast<uint32_t>(most_laps + 1)};
  pool_ = objects_.create(device.vk().vkCreateQueryPool, device.vk().vkDestroyQueryPool, info, "time its work");
  device.vk().vkCmdResetQueryPool(commands.current(), pool_, 0, info.queryCount);
  lap(commands);
}

void Stopwatch::lap(Commands& commands) {
  device_.vk().vkCmdWriteTimestamp(commands.current(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool_, stamps_++);
  commands.barrier();
}

std::vector<std::chrono::nanoseconds> Stopwatch::laps() const {
  std::vector<uint64_t> ticks(stamps_);
  check(device_.vk().vkGetQueryPoolResults(device_.handle(), pool_, 0, stamps_, std::span(ticks).size_bytes(),
                                           ticks.data(), sizeof(uint64_t), VK_QUERY_RESULT_64_BIT),
        "time its work");
  const uint64_t valid_bits = UINT64_MAX >> (64 - device_.adapter().timestamp_bits);
  const double tick_nanoseconds = device_.adapter().properties.limits.timestampPeriod;
  std::vector<std::chrono::nanoseconds> times;
  for (size_t i = 1; i < ticks.size(); ++i) {
    times.emplace_back(std::llround(static_cast<double>((ticks[i] - ticks[i - 1]) & valid_bits) * tick_nanoseconds));
  }
  return times;
}

}  // namespace nnshim::gpu
