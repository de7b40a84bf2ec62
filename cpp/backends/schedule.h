// The steps of a plan and the buffers between them, as backends write them down. The runtime places the buffers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backends/kernel.h"
#include "backends/weight_store.h"
#include "graph/graph.h"

namespace nnshim {

using BufferId = int32_t;  // or kNone

struct Step {
  Kernel kernel;
  std::vector<BufferId> inputs;
  std::vector<BufferId> outputs;
  size_t scratch_bytes = 0;  // for each thread
  // The kernel reads up to Buffer::kSlack bytes past its inputs, so a caller's buffer is copied for it.
  bool overreads = false;
  // The first output is the first input with a part replaced, and may lie in the same place.
  bool updates_input = false;

  // For profiles and errors.
  std::string label = {};
  std::vector<int32_t> operations = {};
  int64_t macs = 0;
  std::string_view backend = {};

  // Counts the operations behind a layer among the step's.
  void credit(const Origin& origin);
};

class Schedule {
 public:
  struct BufferInfo {
    size_t bytes = 0;
    Bytes constant = {};  // null unless it is one
    bool is_callers = false;
  };

  Schedule(WeightStore& weights, ThreadPool& pool) : weights_(weights), pool_(pool) {}

  // Memory that lives from the step that writes it to the last one that reads it.
  BufferId add_buffer(size_t bytes) { return add({.bytes = bytes}); }
  BufferId add_callers_buffer(size_t bytes) { return add({.bytes = bytes, .is_callers = true}); }
  // The plan keeps a copy, so the model's memory may change or go once it is compiled.
  BufferId add_constant(const Bytes& data);
  void add_step(Step step);
  void add_copy(BufferId from, BufferId to);

  // Memory for packing, which lasts until the next call.
  std::byte* spare(size_t bytes) {
    if (bytes > spare_.size()) spare_ = Buffer(bytes);
    return spare_.data();
  }

  WeightStore& weights() { return weights_; }
  ThreadPool& pool() { return pool_; }
  std::vector<BufferInfo>& buffers() { return buffers_; }
  std::vector<Step>& steps() { return steps_; }

 private:
  BufferId add(BufferInfo buffer);

  WeightStore& weights_;
  ThreadPool& pool_;
  std::vector<BufferInfo> buffers_;
  std::vector<Step> steps_;
  Buffer spare_;
};

// The buffer behind each value of a graph that is being lowered.
class ValueBuffers {
 public:
  ValueBuffers(const Graph& graph, std::span<const BufferId> inputs, Schedule& schedule);

  // Made on first use.
  BufferId operator[](ValueId value);
  std::vector<BufferId> of(std::span<const ValueId> values);
  // Makes `view` another name for the bytes of `value`.
  void alias(ValueId view, ValueId value) { buffers_[view] = (*this)[value]; }
  void assign(ValueId value, BufferId buffer) { buffers_[value] = buffer; }
  std::vector<BufferId> outputs();

  // A step that reads and writes what `node` does, labelled after it.
  Step step_for(const Node& node, Kernel kernel);

 private:
  const Graph& graph_;
  Schedule& schedule_;
  std::vector<BufferId> buffers_;
};

}  // namespace nnshim
