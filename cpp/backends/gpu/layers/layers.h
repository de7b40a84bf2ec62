// Choosing a shader is the support check: `select` gives either the way to emit a node's dispatches or a reason.
// Images get here as NHWC.
#pragma once

#include <functional>
#include <string>

#include "backends/gpu/lowering.h"

namespace nnshim::gpu {

// Of the loops of one invocation. Some drivers silently end a shader's loops after 65,535 turns in all.
inline constexpr int64_t kMostTurns = 8192;
// The same for a task, which a team of the smallest group's size may share.
inline constexpr int64_t kMostTeamTurns = 32 * kMostTurns;

struct Choice {
  // Empty if the node is declined. It refers to the node.
  std::function<void(Lowering&)> emit = nullptr;
  std::string refusal = {};
};

template <class... Parts>
Choice decline(const Parts&... reason) {
  return {.refusal = str(reason...)};
}

uint64_t most_tensor_bytes(const Adapter& adapter);

Choice select(NodeView node, const Adapter& adapter);

// Each gives nothing for a layer of another family. No tensor is empty, too large, or of a type without a format.
std::optional<Choice> select_elementwise(NodeView node);
std::optional<Choice> select_linear(NodeView node, const Adapter& adapter);
std::optional<Choice> select_attention(NodeView node, const Adapter& adapter);
std::optional<Choice> select_image(NodeView node);
std::optional<Choice> select_reduction(NodeView node);
std::optional<Choice> select_movement(NodeView node);

// For an element-wise node that is not declined. The last step gives its result.
void add_steps(Epilogue& epilogue, NodeView node);

// Reduces the middle axis of each split in turn. The first is of the node's input.
Choice select_fold(NodeView node, const std::vector<AxisSplit>& splits, ReduceOperation operation);

// Nothing, if its numbers are too large for a shader's arithmetic.
std::optional<WindowInfo> window_info(const Window& window);

}  // namespace nnshim::gpu
