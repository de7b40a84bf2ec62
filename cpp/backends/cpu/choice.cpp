#include "backends/cpu/choice.h"

namespace nnshim::cpu {

Choice run(Kernel kernel, size_t scratch_bytes, bool overreads) {
  return {.emit = [kernel = std::move(kernel), scratch_bytes, overreads](Lowering& lowering, const Node& node) {
    Step step = lowering.buffers().step_for(node, kernel);
    step.scratch_bytes = scratch_bytes;
    step.overreads = overreads;
    lowering.schedule().add_step(std::move(step));
  }};
}

Choice alias() {
  return {
      .emit = [](Lowering& lowering, const Node& node) { lowering.buffers().alias(node.outputs[0], node.inputs[0]); }};
}

}  // namespace nnshim::cpu
