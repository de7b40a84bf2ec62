// Holds each kernel besides the convolutions to the reference. tests/backends does so in more depth, but only this
// runs under emulation and the sanitizers.
#include "backends/cpu/cpu_backend.h"
#include "random_network.h"

namespace nnshim::test {
namespace {

const ElementType kBool = {DType::kBool};

template <class Enum>
Enum any(RandomNetwork& net) {
  return static_cast<Enum>(net.between(0, names(Enum{}).size() - 1));
}

int64_t awkward_size(RandomNetwork& net) { return net.pick({1, 2, 3, 4, 7, 16, 17, 33, 64, 70}); }

ValueId image(RandomNetwork& net, std::initializer_list<DType> dtypes) {
  const Shape shape = {net.between(1, 2), net.between(3, 5), net.pick({3, 4, 9, 17}), awkward_size(net)};
  return net.input({net.element(net.pick(dtypes), 4), shape}, 4);
}

ValueId real_image(RandomNetwork& net) {
  return image(net, {DType::kFloat32, DType::kFloat32, DType::kQInt8, DType::kQUInt8});
}

// The input's type, or another scale of it.
ElementType result_type(RandomNetwork& net, ValueId x) {
  return net.one_in(2) ? net.type(x) : net.element(net.type(x).dtype, 6);
}

ValueId partner(RandomNetwork& net, ValueId x, const ElementType& type) {
  Shape shape = net.type(x).shape;
  for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = net.one_in(3) ? 1 : shape[axis];
  return net.input({type, shape}, 4);
}

void check(unsigned seeds, ValueId (*build)(RandomNetwork&)) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    RandomNetwork net(seed);
    const ValueId result = build(net);
    net.finish(result);
    const DType dtype = net.type(result).dtype;
    const double epsilon = dtype == DType::kFloat16 ? 0x1p-10 : 0x1p-23;
    const std::vector<double> expected = net.run({&reference_backend()});
    for (const Backend* backend : cpu_backends().subspan(1)) {
      const std::vector<double> actual = net.run({backend});
      const auto is_close = [&](double got, double wanted) {
        const double tolerance = is_float(dtype) ? 1e-5 + 5 * epsilon * std::abs(wanted) : is_quantized(dtype);
        if (std::isfinite(wanted)) return std::abs(got - wanted) <= tolerance;
        return got == wanted || (std::isnan(got) && std::isnan(wanted));
      };
      const auto wrong = std::mismatch(actual.begin(), actual.end(), expected.begin(), is_close);
      INFO(str(backend->name(), " at ", wrong.first - actual.begin(), " of ", net.description()));
      REQUIRE(wrong.first == actual.end());
    }
  }
}

TEST_CASE("functions of one tensor match the reference") {
  check(200, [](RandomNetwork& net) {
    const ValueId x = real_image(net);
    const Layer layer = net.one_in(2) ? Layer(Activation{any<ActivationFunction>(net), 1.5F, -0.5F})
                                      : Layer(ElementwiseUnary{any<UnaryOperation>(net)});
    return net.add(layer, {x}, result_type(net, x));
  });
}

TEST_CASE("conversions match the reference") {
  check(120, [](RandomNetwork& net) {
    const ValueId x = image(net, {DType::kFloat32, DType::kFloat16, DType::kQInt8, DType::kQUInt8, DType::kQSymm16});
    if (net.one_in(2)) return net.add(Quantize{}, {x}, {net.pick({DType::kQInt8, DType::kQUInt16}), 0.03F, 7});
    return net.add(Cast{}, {x}, {net.pick({DType::kFloat32, DType::kFloat16, DType::kInt32, DType::kBool})});
  });
}

TEST_CASE("functions of several tensors match the reference") {
  check(300, [](RandomNetwork& net) {
    const ValueId x = image(net, {DType::kFloat32, DType::kQInt8, DType::kQUInt8, DType::kInt32});
    const ValueId y = partner(net, x, net.type(x));
    if (net.one_in(4)) {
      const ValueId truth = net.add(Comparison{any<ComparisonOperation>(net)}, {x, y}, kBool);
      return net.one_in(2) ? truth : net.add(Select{}, {truth, x, y}, net.type(x));
    }
    const auto operation = any<BinaryOperation>(net);
    // Rounding the inputs to float32 may move a quotient across an integer, or an exponent off one.
    const bool is_brittle = operation == BinaryOperation::kPower || operation == BinaryOperation::kFloorDiv;
    if (!is_brittle || net.type(x).dtype == DType::kFloat32)
      return net.add(ElementwiseBinary{operation}, {x, y}, result_type(net, x));
    if (net.type(x).dtype == DType::kInt32)
      return net.add(ElementwiseBinary{BinaryOperation::kFloorDiv}, {x, y}, net.type(x));
    return net.add(Prelu{}, {x, y}, result_type(net, x));
  });
}

TEST_CASE("layers along an axis match the reference") {
  check(300, [](RandomNetwork& net) {
    const ValueId x = real_image(net);
    const auto axis = static_cast<int32_t>(net.pick({1, 2, 3, 3}));
    if (net.one_in(6)) return net.add(ArgMinMax{any<Extreme>(net), axis}, {x}, {DType::kInt32});
    const auto reduce = [&](ReduceOperation operation) {
      return Reduce{false, {static_cast<uint32_t>(axis), net.between(1, 3)}, operation};
    };
    const auto layer = net.pick<Layer>(
        {reduce(ReduceOperation::kMean), reduce(ReduceOperation::kMax), reduce(ReduceOperation::kMin), Softmax{1, axis},
         LogSoftmax{1, axis}, L2Normalization{Layout::kNhwc}, InstanceNormalization{1, 0.5F, 0.1F},
         Normalization{.size = 5, .alpha = 0.1F, .beta = 0.75F, .k = 1, .layout = Layout::kNhwc}});
    return net.add(layer, {x}, result_type(net, x));
  });
}

TEST_CASE("pooling and resizing match the reference") {
  check(150, [](RandomNetwork& net) {
    const ValueId x = real_image(net);
    const Pooling2d pooling = {.kind = any<PoolKind>(net),
                               .pads = {1, 1, net.between(0, 1), 1},
                               .window = {net.between(2, 3), 3},
                               .stride = {net.between(1, 2), 2},
                               .padding = any<PoolPadding>(net)};
    const Resize resize = {.size = {net.between(1, 20), net.between(1, 9)},
                           .method = any<ResizeMethod>(net),
                           .half_pixel_centers = net.one_in(2)};
    return net.add(net.pick<Layer>({pooling, resize}), {x}, result_type(net, x));
  });
}

TEST_CASE("moves match the reference") {
  check(300, [](RandomNetwork& net) {
    const DType dtype = net.pick({DType::kInt32, DType::kFloat16, DType::kQUInt8, DType::kInt64});
    const ValueId x = net.input({{dtype, 1}, {2, awkward_size(net), awkward_size(net)}}, 1000);
    const Transpose transpose = {{0, 2, 1}};
    const auto layer = net.pick<Layer>({transpose, transpose, Transpose{{1, 0, 2}}, Tile{{1, 2, net.between(1, 40)}},
                                        Pad{{0, 0, 1, 0, net.between(0, 40), 1}, 1}});
    return net.add(layer, {x}, net.type(x));
  });
}

}  // namespace
}  // namespace nnshim::test
