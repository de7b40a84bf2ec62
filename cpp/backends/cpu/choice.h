// Choosing a kernel is the support check: `select` gives either the way to emit a node's steps or a reason.
//
// A node gets here in plain form (see legalize.h): images are NHWC, and the only layers that see float16 are Cast,
// Dequantize, those that just move elements, and those that narrowing.h has given it to.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "backends/cpu/lowering.h"
#include "graph/patterns.h"
#include "kernels/epilogue.h"

namespace nnshim::cpu {

// A node that wants a kernel.
struct Site : NodeView {
  kernels::Isa isa;
  Clamp clamp = {};  // of a fused activation; set only for a Choice that has said takes_clamp

  template <class Family>
  const Family& kernels() const {
    return kernels::family<Family>(isa);
  }
};

struct Choice {
  // Empty if the node is declined. Anything costly, such as packing, waits until this is called.
  std::function<void(Lowering&, const Node&)> emit = nullptr;
  std::string refusal = {};
  bool takes_clamp = false;
};

template <class... Parts>
Choice decline(const Parts&... reason) {
  return {.refusal = str(reason...)};
}

// One step that reads and writes what the node does.
Choice run(Kernel kernel, size_t scratch_bytes = 0, bool overreads = false);

// No step: the output is the first input's bytes.
Choice alias();

}  // namespace nnshim::cpu
