#pragma once

#include "backends/cpu/choice.h"

namespace nnshim::cpu {

// Makes one step of each group of element-wise nodes of one shape that has a single result.
void fuse_elementwise(Lowering& lowering);

// Adds a step, labelled after `node`, that gives the numbers in `from` the encoding `to`, in a new buffer unless one
// is given. Neither type is an integer, and both have element_of().
BufferId emit_conversion(Lowering& lowering, const Node& node, BufferId from, const TensorType& type,
                         const ElementType& to, BufferId result = kNone);

// One step from the node's first input, as float32, to its first output, as float32 too unless `writes_floats` is
// false. Steps before and after convert what has another type.
Choice run_in_float32(Kernel kernel, size_t scratch_bytes = 0, bool writes_floats = true);

}  // namespace nnshim::cpu
