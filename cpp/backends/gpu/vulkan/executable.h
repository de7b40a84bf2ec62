// Dispatches that are ready to run. Each run borrows a lane, with its own memory and its commands already recorded.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "backends/gpu/vulkan/memory.h"
#include "base/function_ref.h"
#include "base/recycler.h"

namespace nnshim::gpu {

using StorageId = int32_t;
inline constexpr StorageId kNoStorage = -1;

// The bytes of one tensor.
struct Storage {
  enum class Role { kScratch, kConstant, kInput, kOutput };

  Role role = Role::kScratch;
  uint64_t bytes = 0;
  std::shared_ptr<const Region> constant = nullptr;
};

struct Dispatch {
  Program program;
  std::array<StorageId, kSpareSlot + 1> slots = {};
  Common common = {};
  std::vector<std::byte> own = {};
  std::vector<std::byte> pushed = {};
  std::vector<ivec4> table = {};
  int64_t groups = 0;
  int64_t work = 0;  // in multiply-accumulates, roughly
};

class Executable {
 public:
  // Called with where each input or output lies in the host's view.
  using Exchange = FunctionRef<void(StorageId storage, std::byte* data)>;

  // Compiles the shaders and prepares one lane, so that what the device cannot do fails here.
  Executable(std::shared_ptr<Device> device, std::vector<Storage> storages, std::span<const Dispatch> dispatches);
  ~Executable();

  // With `is_timed`, runs the dispatches one at a time, and returns their times if the GPU has a clock.
  std::vector<std::chrono::nanoseconds> run(Exchange write_input, Exchange read_output, bool is_timed) const;

 private:
  class Lane;

  struct Launch {
    VkPipeline pipeline;
    std::array<StorageId, kSpareSlot + 1> slots;
    VkDescriptorBufferInfo common;
    VkDescriptorBufferInfo own;
    std::vector<std::byte> pushed;
    VkBufferView table;
    int64_t groups;
    int64_t work;
  };

  // An input or an output is in the exchange buffer and, unless memory is unified, in the arena too.
  struct Home {
    std::optional<uint64_t> in_arena;
    std::optional<uint64_t> in_exchange;
  };

  void prepare_launches(std::span<const Dispatch> dispatches);
  void plan_memory();

  std::shared_ptr<Device> device_;
  std::vector<Storage> storages_;
  std::vector<StorageId> inputs_;
  std::vector<StorageId> outputs_;
  std::vector<Home> homes_;
  uint64_t arena_bytes_ = 0;
  uint64_t exchange_bytes_ = 0;
  Region parameters_;
  Objects views_;
  std::vector<Launch> launches_;
  mutable Recycler<std::unique_ptr<Lane>> lanes_;
  mutable Recycler<std::unique_ptr<Lane>> timed_lanes_;
};

}  // namespace nnshim::gpu
