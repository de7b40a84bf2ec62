#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "backends/reference/families.h"
#include "backends/reference/fingerprint.h"

namespace nnshim::reference {
namespace {

size_t row_bytes(const TensorType& type) { return type.shape.elements(1, type.shape.rank()) * size_of(type.dtype); }

// The sign of the weighted sum of the items' hashes.
bool projected_bit(float seed, const Operands& operands, const Reals& weights) {
  const size_t item_bytes = row_bytes(operands.input(1));
  std::vector<std::byte> key(sizeof seed + item_bytes);
  std::memcpy(key.data(), &seed, sizeof seed);
  double sum = 0;
  for (size_t item = 0; item < weights.size(); ++item) {
    std::copy_n(operands.input_data(1) + item * item_bytes, item_bytes, key.data() + sizeof seed);
    sum += weights[item] * static_cast<double>(static_cast<int64_t>(fingerprint64(key)));
  }
  return sum > 0;
}

void run(const LshProjection& layer, const Operands& operands) {
  const Reals weights = operands.has_input(2) ? operands.reals(2) : Reals(operands.input(1).shape[0], 1);
  Integers bits;
  for (const double seed : operands.reals(0))
    bits.push_back(projected_bit(static_cast<float>(seed), operands, weights) ? 1 : 0);
  if (layer.output == LshOutput::kBits) return operands.write(bits);

  const int64_t width = operands.input(0).shape[1];
  Integers signatures;
  for (int64_t function = 0; function < operands.input(0).shape[0]; ++function) {
    int64_t signature = layer.output == LshOutput::kOffsetSignatures ? function : 0;
    for (int64_t bit = 0; bit < width; ++bit) signature = signature * 2 + bits[function * width + bit];
    signatures.push_back(signature);
  }
  operands.write(signatures);
}

std::mt19937_64 seeded(Integers seeds) {
  if (seeds[0] == 0 && seeds[1] == 0) {
    std::random_device entropy;
    seeds = {entropy(), entropy()};
  }
  std::seed_seq sequence(seeds.begin(), seeds.end());
  return std::mt19937_64(sequence);
}

// The standard fixes the engine's bits but not its distributions', so a seed draws the same everywhere only this way.
void run(const RandomMultinomial& layer, const Operands& operands) {
  constexpr double kNever = -std::numeric_limits<double>::infinity();
  std::mt19937_64 engine = seeded(operands.integers(1));
  const int64_t classes = operands.input(0).shape[1];
  Reals logits = operands.reals(0);
  std::replace_if(
      logits.begin(), logits.end(), [](double logit) { return !std::isfinite(logit); }, kNever);

  Integers draws;
  for (auto row = logits.begin(); row != logits.end(); row += classes) {
    const double highest = *std::max_element(row, row + classes);
    require(highest != kNever, "row ", (row - logits.begin()) / classes, " has no finite logit");
    Reals cumulative(classes);
    double total = 0;
    for (int64_t i = 0; i < classes; ++i) cumulative[i] = total += std::exp(row[i] - highest);
    for (uint32_t sample = 0; sample < layer.samples; ++sample) {
      const double target = static_cast<double>(engine() >> 12) * 0x1p-52 * total;
      draws.push_back(std::upper_bound(cumulative.begin(), cumulative.end(), target) - cumulative.begin());
    }
  }
  operands.write(draws);
}

void run(const HashtableLookup& /*layer*/, const Operands& operands) {
  require(operands.output().dtype == operands.input(2).dtype, "the output is ", operands.output(),
          ", but the values are ", operands.input(2));
  const Integers lookups = operands.integers(0);
  const Integers keys = operands.integers(1);
  require(std::is_sorted(keys.begin(), keys.end()), "the keys are not in ascending order");
  const size_t bytes = row_bytes(operands.input(2));
  std::fill_n(operands.output_data(), operands.output().bytes(), std::byte{0});
  Reals hits(lookups.size());
  for (size_t i = 0; i < lookups.size(); ++i) {
    const auto key = std::lower_bound(keys.begin(), keys.end(), lookups[i]);
    if (key == keys.end() || *key != lookups[i]) continue;
    std::copy_n(operands.input_data(2) + (key - keys.begin()) * bytes, bytes, operands.output_data() + i * bytes);
    hits[i] = 1;
  }
  write_stored(hits, operands.output(1), operands.output_data(1));
}

}  // namespace

bool run_sampling(const Layer& layer, const Operands& operands) {
  return layer.visit(SamplingLayers{}, [&](const auto& descriptor) { run(descriptor, operands); });
}

}  // namespace nnshim::reference
