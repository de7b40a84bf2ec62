#pragma once

#include <span>

#include "backends/reference/operands.h"
#include "graph/layer.h"

namespace nnshim::reference {

void run_layer(const Layer& layer, const OperandTypes& types, const KernelContext& context);

// Runs a layer with one output at once, outside any plan.
Tensor evaluate(const Layer& layer, std::span<const Tensor> inputs, const ElementType& output);

}  // namespace nnshim::reference
