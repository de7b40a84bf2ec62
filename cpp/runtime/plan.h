// A graph that is ready to run: its steps, and the place of each buffer. It never changes, so runs may overlap.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backends/schedule.h"
#include "runtime/arena_guard.h"
#include "runtime/options.h"

namespace nnshim {

// Memory that is kept from run to run, so that a repeated run allocates nothing.
class GrowingBuffer {
 public:
  // Growing loses the contents.
  std::byte* reserve(size_t bytes) {
    if (bytes > buffer_.size() || buffer_.data() == nullptr) {
      buffer_ = {};  // so that the old and the new are never both held
      buffer_ = Buffer(bytes);
    }
    return buffer_.data();
  }

 private:
  Buffer buffer_;
};

// All that changes during a run. Plans can take turns with one.
struct Workspace {
  struct StandIn {
    GrowingBuffer buffer;
    void* copy_to = nullptr;
  };

  GrowingBuffer arena;
  std::vector<uintptr_t> bases;
  // For each of the caller's buffers, in case it is misaligned or null.
  std::vector<StandIn> stand_ins;
};

struct RunContext {
  Workspace& workspace;
  Team& team;
  const RunOptions& options;
};

class Plan {
 public:
  Plan(const Graph& graph, const Backends& backends, const Target& target, WeightStore& weights, ThreadPool& pool);

  const std::vector<TensorType>& inputs() const { return inputs_; }
  const std::vector<TensorType>& outputs() const { return outputs_; }
  bool reads_input(size_t index) const { return reads_input_[index]; }
  // The input that an output only updates, if the two may lie in one place.
  std::optional<size_t> updated_input(size_t output) const { return updated_inputs_[output]; }

  // Asks once for the address of each output and of each input that it reads. Any alignment will do, and a null output
  // is dropped.
  void run(FunctionRef<const void*(size_t)> input, FunctionRef<void*(size_t)> output, const RunContext& context) const;

 private:
  // What a run needs to know of a step besides its kernel.
  struct Placed {
    uint32_t first_location = 0;
    uint32_t input_count = 0;
    uint32_t output_count = 0;
    size_t scratch_offset = 0;
    size_t scratch_stride = 0;
  };

  void place_buffers(Schedule& schedule, std::span<const BufferId> ports, int threads);
  void find_port_uses();
  void run_steps(std::byte* arena, const RunContext& context) const;

  std::vector<TensorType> inputs_;
  std::vector<TensorType> outputs_;
  std::vector<bool> reads_input_;
  std::vector<std::optional<size_t>> updated_inputs_;
  std::vector<Step> steps_;
  std::vector<Placed> placed_;
  std::vector<Location> locations_;
  std::vector<Bytes> constants_;
  size_t arena_bytes_ = 0;
  ArenaGuard guard_;
};

}  // namespace nnshim
