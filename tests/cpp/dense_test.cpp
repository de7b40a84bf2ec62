// Holds the dense kernels and attention to the reference, on each instruction set, emulated ones included.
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

void check_each_backend(const RandomNetwork& net, double tolerance) {
  INFO(net.description());
  const std::vector<double> expected = net.run({&reference_backend()});
  for (const Backend* backend : cpu_backends().subspan(1)) {
    INFO(backend->name());
    CHECK(largest_difference(net.run({backend}), expected) <= tolerance);
  }
}

TEST_CASE("products with float16 weights agree with the reference, whatever their ending") {
  using enum ActivationFunction;
  for (unsigned seed = 0; seed < 48; ++seed) {
    CAPTURE(seed);
    RandomNetwork net(seed);
    const Shape shape{net.between(1, 70), net.between(1, 50)};
    const ValueId x = net.input({{}, {net.between(1, 21), shape[1]}});
    ValueId y = net.add(FullyConnected{false, true}, {x, net.constant({{DType::kFloat16}, shape})}, {});
    const ActivationFunction function = net.pick({kSigmoid, kGelu, kHardSwish, kRelu});
    const ValueId activated = net.add(Activation{function}, {y}, {});
    y = function == kSigmoid ? net.add(ElementwiseBinary{BinaryOperation::kMul}, {y, activated}, {}) : activated;
    const ElementwiseBinary joining{net.pick({BinaryOperation::kAdd, BinaryOperation::kMul})};
    y = net.add(joining, {y, net.input(net.type(y))}, {});
    net.finish(net.one_in(2) ? net.add(Activation{kRelu}, {y}, {}) : y);
    check_each_backend(net, 1e-5);
  }
}

TEST_CASE("attention agrees with the reference across blocks of keys") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    RandomNetwork net(seed);
    const int64_t queries = net.between(1, 30);
    const int64_t keys = net.between(1, 420);
    const int64_t depth = net.between(1, 20);
    const ValueId query = net.input({{}, {2, queries, depth}}, 2);
    ValueId scores = net.add(BatchMatMul{.transpose_y = true}, {query, net.input({{}, {2, keys, depth}})}, {});
    if (net.one_in(2)) {
      scores = net.add(ElementwiseBinary{BinaryOperation::kAdd}, {scores, net.input({{}, {1, queries, keys}}, 9)}, {});
    }
    const ValueId weights = net.add(Softmax{.beta = 1}, {scores}, {});
    net.finish(net.add(BatchMatMul{}, {weights, net.input({{}, {2, keys, net.between(1, 20)}})}, {}));
    check_each_backend(net, 1e-5);
  }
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
    check_each_backend(net, net.type(x).shape[0] == 1 ? 5e-5 : 1e-5);
  }
}

}  // namespace
}  // namespace nnshim::test
