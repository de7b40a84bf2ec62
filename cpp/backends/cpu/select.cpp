#include "backends/cpu/select.h"

namespace nnshim::cpu {

Choice select(const Site& site) {
  for (const auto selector : {
           select_linear,
       }) {
    if (std::optional<Choice> choice = selector(site)) return std::move(*choice);
  }
  return decline("no tuned kernel for ", site.layer().name());
}

}  // namespace nnshim::cpu
