#include "backends/reference/operands.h"

#include <algorithm>

namespace nnshim::reference {

void Operands::write(const Integers& integers, size_t index) const {
  switch (output(index).dtype) {
    case DType::kInt32: std::copy(integers.begin(), integers.end(), context_.output<int32_t>(index)); break;
    case DType::kInt64: std::copy(integers.begin(), integers.end(), context_.output<int64_t>(index)); break;
    default: write(Reals(integers.begin(), integers.end()), index);
  }
}

bool Operands::computes_integers() const {
  return is_integer(output().dtype) && std::all_of(types_.inputs.begin(), types_.inputs.end(),
                                                   [](const auto& type) { return !type || is_integer(type->dtype); });
}

}  // namespace nnshim::reference
