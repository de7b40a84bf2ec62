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
  const std::vector<ValueId> results = op.add_node(HashtableLookup{}, {op.tensor(), op.tensor(), op.tensor()},
                                                   std::array{op.output_element(0), op.output_element(1)});
  op.set_output(0, results[0]);
  op.set_output(1, results[1]);
}

}  // namespace nnshim
