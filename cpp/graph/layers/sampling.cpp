#include "graph/layers/sampling.h"

#include "graph/layers/expect.h"

namespace nnshim {

Shapes infer(const LshProjection& layer, Inputs inputs) {
  require(inputs.size() <= 3, "has ", inputs.size(), " inputs, expected 2 or 3");
  const Shape& seeds = expect_rank("the hash functions", inputs[0], 2);
  const int64_t functions = seeds[0];
  const int64_t bits = seeds[1];
  require(bits <= 32, "each hash function has ", bits, " bits, expected at most 32");
  require(layer.output != LshOutput::kOffsetSignatures || functions <= int64_t{1} << (32 - bits), functions,
          " hash functions of ", bits, " bits do not fit 32-bit signatures");
  require(inputs[1].shape.rank() > 0 && inputs[1].elements() > 0, "the input, of shape ", inputs[1].shape,
          ", has no items");
  if (inputs.has(2)) expect_shape("the weights", inputs[2], {inputs[1].shape[0]});
  return {{layer.output == LshOutput::kBits ? functions * bits : functions}};
}

Shapes infer(const RandomMultinomial& layer, Inputs inputs) {
  inputs.expect(2);
  const Shape& logits = expect_rank("the logits", inputs[0], 2);
  require(logits[1] > 0, "has no class to draw");
  expect_shape("the seeds", inputs[1], {2});
  expect_dtype("the seeds", inputs[1], DType::kInt32);
  return {{logits[0], layer.samples}};
}

Shapes infer(const HashtableLookup& /*layer*/, Inputs inputs) {
  inputs.expect(3);
  const int64_t lookups = expect_rank("the lookups", inputs[0], 1)[0];
  Shape rows = inputs[2].shape;
  require(rows.rank() > 0, "the values are a scalar");
  expect_shape("the keys", inputs[1], {rows[0]});
  expect_dtype("the lookups", inputs[0], DType::kInt32);
  expect_dtype("the keys", inputs[1], DType::kInt32);
  rows[0] = lookups;
  return {rows, {lookups}};
}

}  // namespace nnshim
