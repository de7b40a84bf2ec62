#include "convert/stage.h"

#include <cstring>

namespace nnshim {

bool Assumption::holds(const Slot& actual) const {
  if (slot.state == Slot::State::kOmitted || actual.state == Slot::State::kOmitted) return slot.state == actual.state;
  if (slot.shape != actual.shape) return false;
  return slot.data.size() == 0 || slot.data.data() == actual.data.data() ||
         std::memcmp(slot.data.data(), actual.data.data(), slot.data.size()) == 0;
}

}  // namespace nnshim
