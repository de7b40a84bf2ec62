// Each of these runs `layer` if it is one of its family, and returns whether it was.
// None is called when every output is empty.
#pragma once

#include <array>

#include "backends/reference/operands.h"
#include "graph/layer.h"

namespace nnshim::reference {

bool run_elementwise(const Layer& layer, const Operands& operands);
bool run_linear(const Layer& layer, const Operands& operands);
bool run_image(const Layer& layer, const Operands& operands);
bool run_reduction(const Layer& layer, const Operands& operands);
bool run_movement(const Layer& layer, const Operands& operands);
bool run_indexing(const Layer& layer, const Operands& operands);
bool run_recurrent(const Layer& layer, const Operands& operands);
bool run_detection(const Layer& layer, const Operands& operands);
bool run_sampling(const Layer& layer, const Operands& operands);

inline constexpr std::array kFamilies = {
    run_elementwise, run_linear,    run_image,     run_reduction, run_movement,
    run_indexing,    run_recurrent, run_detection, run_sampling,
};

}  // namespace nnshim::reference
