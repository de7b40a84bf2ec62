// The plans of a model that is converted at execution, each kept with the assumptions under which it serves.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "convert/stage.h"
#include "runtime/plan.h"
#include "runtime/routine.h"

namespace nnshim {

struct CompiledStage {
  size_t end = 0;  // the position in run_order() of the first operation that is left
  std::vector<Assumption> assumptions;
  std::vector<uint32_t> inputs;
  std::vector<StageOutput> outputs;
  std::vector<std::pair<uint32_t, Slot>> frozen;  // the operands that it yields without running anything
  Plan plan;
};

class StageCache {
 public:
  StageCache(const nnapi::Model& model, Toolchain& toolchain);

  // For an execution: the stage that starts at `begin`, converted and compiled now unless one in the cache fits.
  std::shared_ptr<const CompiledStage> get(size_t begin, std::span<const Slot> slots);
  // For a compilation, where slots have shapes at most. Null if not even the first operation converts.
  std::shared_ptr<const CompiledStage> prepare(size_t begin, std::span<const Slot> slots);

 private:
  std::shared_ptr<const CompiledStage> find(size_t begin, std::span<const Slot> slots);
  void remember(size_t begin, std::shared_ptr<const CompiledStage> stage);

  const nnapi::Model& model_;
  Toolchain& toolchain_;
  uint64_t constant_bytes_;
  std::vector<size_t> last_read_;  // for each operand, a position in the run order; past the end for an output
  std::mutex mutex_;
  // By starting position, the most recently used first.
  std::unordered_map<size_t, std::vector<std::shared_ptr<const CompiledStage>>> stages_;
};

}  // namespace nnshim
