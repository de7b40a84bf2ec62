#pragma once

#include "backends/cpu/choice.h"

namespace nnshim::cpu {

Choice select(const Site& site);

// Each is in a file of its own, and gives nothing for a layer that is not its concern.
std::optional<Choice> select_linear(const Site& site);
std::optional<Choice> select_composite(const Site& site);
std::optional<Choice> select_elementwise(const Site& site);
std::optional<Choice> select_movement(const Site& site);
std::optional<Choice> select_reduction(const Site& site);
std::optional<Choice> select_pooling(const Site& site);
std::optional<Choice> select_resize(const Site& site);
std::optional<Choice> select_gather(const Site& site);
std::optional<Choice> select_top_k(const Site& site);
std::optional<Choice> select_recurrent(const Site& site);
std::optional<Choice> select_detection(const Site& site);

}  // namespace nnshim::cpu
