#include "backends/cpu/select.h"

namespace nnshim::cpu {

std::optional<Choice> select_linear(const Site& /*site*/) { return std::nullopt; }

}  // namespace nnshim::cpu
