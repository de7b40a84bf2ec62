// Times commands by the GPU's own clock.
#pragma once

#include <chrono>

#include "backends/gpu/vulkan/device.h"

namespace nnshim::gpu {

class Stopwatch {
 public:
  // Records its start. The queue must have timestamps.
  Stopwatch(const Device& device, Commands& commands, size_t most_laps);

  // Records the end of a lap, which waits for all the commands before it.
  void lap(Commands& commands);
  // Once the commands have run.
  std::vector<std::chrono::nanoseconds> laps() const;

 private:
  const Device& device_;
  Objects objects_;
  VkQueryPool pool_ = {};
  uint32_t stamps_ = 0;
};

}  // namespace nnshim::gpu
