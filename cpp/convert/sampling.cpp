#include <array>

#include "convert/families.h"
#include "convert/operands.h"

namespace nnshim {

void convert_lsh_projection(OperationReader& op) {
  const std::vector<ValueId> inputs = {op.tensor(), op.tensor(), op.optional_tensor()};
  const int64_t type = op.integer();
  require(type >= 1 && type <= 3, "the projection type is ", type, ", expected 1, 2 or 3");
  finish(op, LshProjection{static_cast<LshOutput>(type - 1)}, inputs);
}

void convert_random_multinomial(OperationReader& op) {
  const ValueId logits = op.tensor();
  const RandomMultinomial layer = {read_size(op, "samples")};
  finish(op, layer, {logits, op.tensor()});
}

void convert_hashtable_lookup(OperationReader& op) {
  finish(op, HashtableLookup{}, {op.tensor(), op.tensor(), op.tensor()});
}

}  // namespace nnshim
