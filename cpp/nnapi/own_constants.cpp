#include <algorithm>
#include <map>
#include <utility>

#include "base/math.h"
#include "nnapi/model.h"

namespace nnshim::nnapi {

Model Model::with_constant_inputs(std::span<const Operand* const> constants) const {
  Model copy = *this;
  copy.inputs_.clear();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (constants[i] == nullptr) {
      copy.inputs_.push_back(inputs_[i]);
    } else {
      copy.operands_[inputs_[i]] = *constants[i];
    }
  }
  return copy;
}

Model Model::with_own_constants() const {
  if (dialect_ == Dialect::kImported) return *this;
  // Operands that share their bytes go on sharing them.
  std::map<std::pair<const std::byte*, size_t>, size_t> offsets;
  size_t total = 0;
  for (const Operand& operand : operands_) {
    const bool is_new = offsets.try_emplace({operand.value.data(), operand.value.size()}, total).second;
    if (is_new) total += round_up(operand.value.size(), sizeof(int64_t));
  }
  const Buffer memory(total);
  for (const auto& [source, offset] : offsets) std::copy_n(source.first, source.second, memory.data() + offset);

  Model copy = *this;
  for (Operand& operand : copy.operands_) {
    if (operand.lifetime != Lifetime::kConstant) continue;
    operand.value =
        memory.bytes().slice(offsets.at({operand.value.data(), operand.value.size()}), operand.value.size());
  }
  return copy;
}

}  // namespace nnshim::nnapi
