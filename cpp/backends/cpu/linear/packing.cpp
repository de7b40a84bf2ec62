#include "backends/cpu/linear/packing.h"

#include <algorithm>

#include "base/math.h"

namespace nnshim::cpu {
namespace {

constexpr size_t kBytesForThreads = 128 << 10;

// Copies the bias into `room`, clamped so that adding it to a sum cannot overflow. Floats stay where they are.
const std::byte* clamp_bias(const Linear& linear, const std::byte* bias, std::byte* room) {
  if (bias == nullptr || !linear.quantized()) return bias;
  const auto* from = reinterpret_cast<const int32_t*>(bias);
  std::transform(from, from + linear.output.channels, reinterpret_cast<int32_t*>(room),
                 [limit = linear.bias_limit()](int32_t term) { return std::clamp(term, -limit, limit); });
  return room;
}

// Packs the weights of `images` images. `scratch(thread)` gives each thread's own.
void pack(const WeightedKernel& kernel, int64_t images, const std::byte* weights, size_t weight_bytes,
          const std::byte* bias, std::byte* packed, Team& team, auto scratch) {
  const int tasks = kernel.packing_tasks();
  const auto work = [&](int64_t task, int thread) {
    const int64_t image = task / tasks;
    kernel.pack(static_cast<int>(task % tasks), weights + image * (weight_bytes / images), bias,
                packed + image * kernel.packed_bytes(), scratch(thread));
  };
  if (weight_bytes >= kBytesForThreads) {
    team.parallel_for(images * tasks, work);
  } else {
    for (int64_t task = 0; task < images * tasks; ++task) work(task, 0);
  }
}

}  // namespace

const std::byte* constant_weights(const Graph& graph, const Block& block) {
  const std::optional<Bytes>& weights = graph.value(block.weights).constant;
  const bool bias_is_constant = block.bias == kNone || graph.value(block.bias).constant;
  return weights && bias_is_constant && !block.linear.weights_per_image ? weights->data() : nullptr;
}

void supply_weights(Lowering& lowering, const Block& block, const std::shared_ptr<const WeightedKernel>& kernel,
                    Link& link, std::vector<BufferId>& inputs) {
  const Graph& graph = lowering.graph();
  Schedule& schedule = lowering.schedule();
  const size_t weight_bytes = graph.type(block.weights).bytes();

  // Each thread's scratch is followed by room for the bias.
  const size_t bias_offset = round_up(kernel->packing_scratch_bytes(), Buffer::kAlignment);
  const size_t scratch_bytes =
      bias_offset + round_up(block.linear.output.channels * sizeof(int32_t), Buffer::kAlignment);

  if (const std::byte* weights = constant_weights(graph, block)) {
    const std::array sources{*graph.value(block.weights).constant,
                             block.bias == kNone ? Bytes() : *graph.value(block.bias).constant};
    const TensorType& stored = graph.type(block.weights);
    const bool widens = stored.dtype != block.linear.weight_type.dtype;
    const std::string recipe = kernel->recipe() + (widens ? fingerprint(stored) : "");
    link.packed = schedule.weights().derive(recipe, sources, kernel->packed_bytes(), [&](std::byte* packed) {
      if (widens) {
        auto* reals = reinterpret_cast<float*>(schedule.spare(stored.elements() * sizeof(float)));
        widen(stored, weights, reals);
        weights = reinterpret_cast<const std::byte*>(reals);
      }
      Team team(schedule.pool());
      const Buffer scratch(scratch_bytes * team.threads());
      const std::byte* bias = clamp_bias(block.linear, sources[1].data(), scratch.data() + bias_offset);
      pack(*kernel, 1, weights, weight_bytes, bias, packed, team,
           [&](int thread) { return scratch.data() + thread * scratch_bytes; });
    });
    return;
  }

  const int64_t images = block.linear.weights_per_image ? block.linear.input.batches : 1;
  Step step = lowering.step_for(block.nodes, [=, linear = block.linear](const KernelContext& context) {
    const std::byte* bias = clamp_bias(linear, context.input(1), context.scratch() + bias_offset);
    pack(*kernel, images, context.input(0), weight_bytes, bias, context.output(), context.team(),
         [&](int thread) { return context.scratch(thread); });
  });
  step.label = "pack weights";
  step.macs = 0;
  step.inputs = lowering.buffers().of(std::array{block.weights, block.bias});
  step.outputs = {schedule.add_buffer(images * kernel->packed_bytes())};
  step.scratch_bytes = scratch_bytes;
  link.packed_input = static_cast<int>(inputs.size());
  link.packed_image_stride = block.linear.weights_per_image ? kernel->packed_bytes() : 0;
  inputs.push_back(step.outputs[0]);
  schedule.add_step(std::move(step));
}

}  // namespace nnshim::cpu
