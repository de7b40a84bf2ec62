#pragma once

#include <cstdint>
#include <vector>

#include "nnapi/model.h"

namespace nnshim::nnapi {

// Orders the operations so that each follows those that write its inputs, and otherwise stays where it was added.
// Throws on a cycle, and on an operand that is written twice, or never.
std::vector<uint32_t> find_run_order(const Model& model);

}  // namespace nnshim::nnapi
