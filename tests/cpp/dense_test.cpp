// Holds the products with dynamic-range weights to the reference, on each instruction set, emulated ones included.
#include "backends/cpu/cpu_backend.h"
#include "random_network.h"

namespace nnshim::test {
namespace {

// Each row spans a byte's range in whole numbers, so rounding it to 8 bits changes nothing.
ValueId whole_rows(RandomNetwork& net, const Shape& shape, bool is_extreme) {
  std::vector<double> numbers(shape.elements());
  for (double& x : numbers) x = is_extreme ? -128 : net.between(0, 255) - 128.0;
  for (int64_t row = 1; row <= shape[0]; ++row) {
    numbers[row * shape[1] - 2] = -128;
    numbers[row * shape[1] - 1] = 127;
  }
  return net.given_input(make_tensor({ElementType{}, shape}, numbers));
}

TEST_CASE("products with a scale for each block agree with the reference, up to the largest sums") {
  for (unsigned seed = 0; seed < 64; ++seed) {
    CAPTURE(seed);
    RandomNetwork net(seed);
    const int64_t block = std::array{32, 64, 256, 512}[seed % 4];
    const bool is_extreme = seed / 4 % 4 == 0;
    const Shape shape{net.between(1, 40), block * net.between(2, 3)};

    // No result passes 1.
    ChannelScales scales{0, std::vector<float>(shape.elements() / block), block};
    for (float& scale : scales.scales) scale = 1.0F / static_cast<float>(shape[1] * 128 * net.between(128, 256));
    const TensorType type{{DType::kQSymm8, 0, 0, std::make_shared<const ChannelScales>(scales), true}, shape};
    const TensorType bytes{{DType::kQInt8, 1}, shape};
    const Tensor stored =
        is_extreme ? make_tensor(bytes, std::vector<double>(shape.elements(), -128)) : net.tensor(bytes);
    const ValueId weights = net.given_constant({type, stored.data});
    const ValueId x = whole_rows(net, {net.pick({1, 2, 5, 6, 13}), shape[1]}, is_extreme);
    ValueId y = net.add(FullyConnected{false, true}, {x, weights}, {});
    if (net.one_in(2)) y = net.add(Activation{ActivationFunction::kGelu}, {y}, {});
    net.finish(y);

    // A lone row may be rounded to other steps, at least 21,000 of them, and so be off by half of one.
    const double tolerance = net.type(x).shape[0] == 1 ? 5e-5 : 1e-5;
    INFO(net.description());
    const std::vector<double> expected = net.run({&reference_backend()});
    for (const Backend* backend : cpu_backends().subspan(1)) {
      INFO(backend->name());
      CHECK(largest_difference(net.run({backend}), expected) <= tolerance);
    }
  }
}

}  // namespace
}  // namespace nnshim::test
