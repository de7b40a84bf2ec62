// Holds the cpu backend's convolutions and products to the reference, and its fusions to the unfused graph.
#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/linear/matrix.h"
#include "base/half.h"
#include "kernels/halves.h"
#include "random_network.h"

namespace nnshim::test {
namespace {

constexpr std::array kTypes = {DType::kFloat32, DType::kQUInt8, DType::kQInt8};

double tolerance(DType dtype) { return is_quantized(dtype) ? 1 : (dtype == DType::kFloat16 ? 4e-3 : 1e-5); }

uint32_t awkward_channels(RandomNetwork& net) { return net.one_in(3) ? 8 * net.between(1, 10) : net.between(1, 70); }

// Adds a layer with weights and a bias that keep its results near 1.
ValueId weighted(RandomNetwork& net, Layer layer, ValueId x, const Shape& shape, int channel_axis, bool has_bias) {
  const TensorType input = net.type(x);
  const int64_t channels = shape[channel_axis];
  const double extent = 1 / std::sqrt(static_cast<double>(shape.elements()) / static_cast<double>(channels));
  TensorType weights{net.element(input.dtype, extent), shape};
  if (is_quantized(input.dtype) && net.one_in(2)) {
    ChannelScales scales{channel_axis, std::vector<float>(channels)};
    for (float& scale : scales.scales) scale = static_cast<float>(extent / net.between(100, 300));
    weights = {{DType::kQSymm8, 0, 0, std::make_shared<const ChannelScales>(scales)}, shape};
  }
  const bool must_be_constant = layer.as<TransposeConvolution2d>() != nullptr;
  std::vector inputs{x,
                     net.one_in(5) && !must_be_constant ? net.input(weights, extent) : net.constant(weights, extent)};
  if (has_bias) {
    const bool quantized = is_quantized(input.dtype);
    inputs.push_back(net.constant({{quantized ? DType::kInt32 : input.dtype}, {channels}}, quantized ? 5000 : 0.3));
  }
  return net.add(std::move(layer), std::move(inputs), net.element(input.dtype, 1.5));
}

enum class Kind : uint8_t { kPointwise, kPlain, kThreeByThree, kGrouped, kDepthwise, kTransposed };

ValueId convolution(RandomNetwork& net, ValueId x, Kind kind, Layout layout = Layout::kNhwc) {
  const ImageDims image = image_dims(net.type(x).shape, layout);
  const auto size = [&] { return kind == Kind::kPointwise ? 1 : net.pick({1U, 2U, 3U, 3U, 3U, 5U, 5U, 7U}); };
  const auto step = [&] { return kind == Kind::kThreeByThree ? 1 : net.pick({1U, 1U, 1U, 1U, 2U, 2U, 3U}); };
  const Size2d window = kind == Kind::kThreeByThree ? Size2d{3, 3} : Size2d{size(), size()};
  const Size2d stride{step(), step()};
  const Size2d dilation{step(), step()};
  const Size2d span{(window.width - 1) * dilation.width, (window.height - 1) * dilation.height};
  Pads pads{net.between(0, span.width), net.between(0, span.width), net.between(0, span.height),
            net.between(0, span.height)};
  pads.right += std::max<int64_t>(0, span.width + 1 - image.width - pads.left - pads.right);
  pads.bottom += std::max<int64_t>(0, span.height + 1 - image.height - pads.top - pads.bottom);
  const bool has_bias = !net.one_in(4);
  const auto filters = [&](int64_t count, int64_t depth) {
    return image_shape({count, window.height, window.width, depth}, layout);
  };

  if (kind == Kind::kDepthwise) {
    const Shape shape{1, window.height, window.width, image.channels * (net.one_in(8) ? 3 : 1)};
    return weighted(net, DepthwiseConvolution2d{pads, stride, dilation, has_bias, layout}, x, shape, 3, has_bias);
  }
  if (kind == Kind::kTransposed) {
    const Pads crops{net.between(0, window.width / 2), net.between(0, (window.width - 1) / 2),
                     net.between(0, window.height / 2), 0};
    const Size2d spread{std::min(stride.width, 2 * window.width), std::min(stride.height, 2 * window.height)};
    return weighted(net, TransposeConvolution2d{crops, spread, has_bias, layout}, x,
                    filters(net.between(1, 20), image.channels), 0, has_bias);
  }
  const Convolution2d layer{pads, stride, dilation, has_bias, layout};
  if (kind == Kind::kGrouped) {
    const auto groups = static_cast<uint32_t>(std::gcd(image.channels, 12));
    return weighted(net, GroupedConvolution2d{layer, groups}, x,
                    filters(groups * net.between(1, 20), image.channels / groups), 0, has_bias);
  }
  return weighted(net, layer, x, filters(awkward_channels(net), image.channels), 0, has_bias);
}

ValueId product(RandomNetwork& net, DType dtype) {
  const int64_t rows = net.between(1, 30);
  const int64_t depth = awkward_channels(net);
  const int64_t columns = awkward_channels(net);
  const bool flip = net.one_in(2);
  const Shape right = flip ? Shape{columns, depth} : Shape{depth, columns};
  if (net.one_in(2)) {
    return weighted(net, FullyConnected{true, flip}, net.input({net.element(dtype, 1), {rows, depth}}), right,
                    flip ? 0 : 1, true);
  }
  const BatchMatMul layer{.transpose_x = net.one_in(3), .transpose_y = flip};
  const Shape left = layer.transpose_x ? Shape{depth, rows} : Shape{rows, depth};
  const auto matrices = [&](const Shape& shape, double extent) {
    return net.input({net.element(dtype, extent), {net.pick({1, 2}), net.pick({1, 3}), shape[0], shape[1]}}, extent);
  };
  return net.add(layer, {matrices(left, 1), matrices(right, 1 / std::sqrt(depth))}, net.element(dtype, 1.5));
}

// Convolutions with the layers around them that the backend fuses. At most one stage that rounds apart from a
// convolution, since a step of difference there could grow in the next.
void build_chain(RandomNetwork& net, DType dtype, int longest_side) {
  const Shape shape{net.pick({1, 1, 2}), net.between(1, longest_side), net.between(1, longest_side),
                    awkward_channels(net)};
  ValueId x = net.input({net.element(dtype, 1), shape});
  for (uint32_t layers = net.between(1, 5); layers > 0; --layers) {
    if (net.one_in(4)) {
      const Pad pad{{0, 0, net.between(0, 2), net.between(0, 2), net.between(0, 2), net.between(0, 2), 0, 0},
                    static_cast<float>(net.type(x).zero_point)};
      x = net.add(pad, {x}, net.type(x));
    }
    const ValueId before = x;
    x = convolution(net, x,
                    net.pick({Kind::kPointwise, Kind::kPointwise, Kind::kDepthwise, Kind::kDepthwise, Kind::kPlain,
                              Kind::kThreeByThree}));
    if (net.one_in(2)) x = net.add(Activation{ActivationFunction::kBoundedRelu, 1, -0.5F}, {x}, net.type(x));
    if (net.one_in(6) && layers == 1) x = convolution(net, before, Kind::kPointwise);  // gives `before` two readers
  }

  const TensorType type = net.type(x);
  const uint32_t ending = net.between(0, 4);
  if (ending <= 1) {
    const uint32_t missing = ending == 0 ? 0 : net.between(0, type.shape[3] - 1);
    TensorType other{net.element(dtype, 1), type.shape};
    other.shape[3] -= missing;
    ValueId residual = net.input(other);
    if (net.one_in(2)) {
      const Convolution2d same{.stride = {1, 1}, .layout = Layout::kNhwc};
      residual = weighted(net, same, residual, {other.shape[3], 1, 1, other.shape[3]}, 0, false);
    }
    residual = net.add(Pad{{0, 0, 0, 0, 0, 0, 0, missing}, static_cast<float>(net.type(residual).zero_point)},
                       {residual}, net.type(residual));
    x = net.add(ElementwiseBinary{BinaryOperation::kAdd}, {residual, x}, net.element(dtype, 2));
    if (net.one_in(2)) x = net.add(Activation{ActivationFunction::kRelu}, {x}, net.type(x));
  }
  if (ending > 1 || dtype == DType::kFloat32) {
    if (net.one_in(2)) {
      x = net.add(Activation{ActivationFunction::kHardSwish}, {x}, net.element(dtype, 1));
    } else if (net.one_in(2)) {
      x = net.add(Prelu{}, {x, net.constant({net.element(dtype, 1), {type.shape[3]}})}, net.element(dtype, 1));
    }
  }
  net.finish(x);
}

void check_against_reference(const RandomNetwork& net, DType dtype) {
  INFO(net.description());
  const std::vector<double> expected = net.run({&reference_backend()});
  for (const Backend* backend : cpu_backends().subspan(1)) {
    INFO(backend->name());
    CHECK(largest_difference(net.run({backend}), expected) <= tolerance(dtype));
  }
}

TEST_CASE("each kind of convolution agrees with the reference") {
  for (unsigned seed = 0; seed < 480; ++seed) {
    CAPTURE(seed);
    RandomNetwork net(seed);
    const DType dtype = seed % 16 == 0 ? DType::kFloat16 : kTypes[seed % 3];
    const Layout layout = net.one_in(5) ? Layout::kNchw : Layout::kNhwc;
    const ImageDims image{net.pick({1, 1, 2}), net.between(1, 12), net.between(1, 19),
                          net.one_in(4) ? net.between(1, 4) : awkward_channels(net)};
    const ValueId x = net.input({net.element(dtype, 1), image_shape(image, layout)});
    net.finish(convolution(net, x, static_cast<Kind>(net.between(0, 5)), layout));
    check_against_reference(net, dtype);
  }
}

// The largest error, as a share of NNAPI's tolerance for relaxed and float16 results. NaN if there is one.
double share_of_relaxed_tolerance(std::vector<double> actual, std::vector<double> expected) {
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    const double allowed = 5 * 0x1p-10 * (1 + std::abs(expected[i]));
    actual[i] /= allowed;
    expected[i] /= allowed;
  }
  return largest_difference(actual, expected);
}

std::vector<double> run_relaxed(const RandomNetwork& net, const Backend* backend, int threads = 1) {
  return net.run({backend}, threads, /*relaxed=*/true);
}

void check_relaxed(const RandomNetwork& net) {
  INFO(net.description());
  const std::vector<double> expected = net.run({&reference_backend()});
  for (const Backend* backend : cpu_backends().subspan(1)) {
    INFO(backend->name());
    CHECK(share_of_relaxed_tolerance(run_relaxed(net, backend), expected) <= 1);
  }
}

bool has_float16_arithmetic() { return kernels::computes_in_halves(kernels::supported_isas().front()); }

bool are_all_halves(const std::vector<double>& numbers) {
  return std::all_of(numbers.begin(), numbers.end(),
                     [](double x) { return static_cast<float>(Half(static_cast<float>(x))) == x; });
}

TEST_CASE("relaxed convolutions and products are within the relaxed tolerance") {
  for (unsigned seed = 0; seed < 210; ++seed) {
    CAPTURE(seed);
    RandomNetwork net(seed);
    if (seed % 7 == 6) {
      net.finish(product(net, DType::kFloat32));
    } else {
      const Shape image{net.pick({1, 1, 2}), net.between(1, 12), net.between(1, 19), awkward_channels(net)};
      net.finish(convolution(net, net.input({ElementType{}, image}), static_cast<Kind>(seed % 7)));
    }
    check_relaxed(net);
  }
}

TEST_CASE("Winograd's large tiles agree with the reference, and keep an infinity within its windows") {
  for (unsigned seed = 0; seed < 16; ++seed) {
    CAPTURE(seed);
    RandomNetwork net(seed);
    const TensorType image{ElementType{}, {1, net.between(12, 15), net.between(12, 15), net.between(16, 20)}};
    std::vector<double> pixels = read_reals(image, net.tensor(image).data.data());
    if (seed % 2 == 1) pixels[net.between(0, image.elements() - 1)] = INFINITY;
    const ValueId x = net.given_input(make_tensor(image, pixels));
    const Convolution2d same{{1, 1, 1, 1}, {1, 1}, {1, 1}, true, Layout::kNhwc};
    net.finish(weighted(net, same, x, {net.between(16, 35), 3, 3, image.shape[3]}, 0, true));

    const std::vector<double> expected = net.run({&reference_backend()});
    for (const Backend* backend : cpu_backends().subspan(1)) {
      INFO(backend->name());
      std::vector<double> actual = run_relaxed(net, backend);
      std::vector<double> finite = expected;
      for (size_t i = 0; i < actual.size(); ++i) {
        if (!std::isfinite(finite[i]) && !std::isfinite(actual[i])) finite[i] = actual[i] = 0;
      }
      CHECK(share_of_relaxed_tolerance(actual, finite) <= 1);
    }
  }
}

// The usual form, which has loops of its own.
ValueId square_depthwise(RandomNetwork& net, ValueId x, uint32_t stride) {
  const uint32_t side = net.pick({3U, 5U});
  const Pads same{side / 2, side / 2, side / 2, side / 2};
  const DepthwiseConvolution2d layer{same, {stride, stride}, {1, 1}, true, Layout::kNhwc};
  return weighted(net, layer, x, {1, side, side, net.type(x).shape[3]}, 3, true);
}

TEST_CASE("8-bit depthwise convolutions with square windows agree with the reference") {
  for (unsigned seed = 0; seed < 64; ++seed) {
    CAPTURE(seed);
    RandomNetwork net(seed);
    const DType dtype = kTypes[1 + seed % 2];
    const Shape image{1, net.between(1, 20), net.between(4, 18), net.between(16, 36)};
    net.finish(square_depthwise(net, net.input({net.element(dtype, 1), image}), net.between(1, 2)));
    check_against_reference(net, dtype);
  }
}

void build_inverted_residuals(RandomNetwork& net, DType dtype) {
  const auto pointwise = [&](ValueId x, int64_t channels) {
    const Convolution2d layer{.stride = {1, 1}, .has_bias = true, .layout = Layout::kNhwc};
    return weighted(net, layer, x, {channels, 1, 1, net.type(x).shape[3]}, 0, true);
  };
  const int64_t channels = awkward_channels(net);
  const auto block = [&](ValueId x, uint32_t stride) {
    return pointwise(square_depthwise(net, pointwise(x, awkward_channels(net)), stride), channels);
  };
  // A width of 32 gives the planes a round stride.
  const Shape image{1, net.between(1, 9), net.one_in(4) ? 32 : net.between(4, 30), 8};
  const ValueId x = block(net.input({net.element(dtype, 1), image}), net.between(1, 2));
  net.finish(net.add(ElementwiseBinary{BinaryOperation::kAdd}, {x, block(x, 1)}, net.element(dtype, 2)));
}

TEST_CASE("8-bit inverted residual blocks agree with their layers run apart") {
  for (unsigned seed = 0; seed < 48; ++seed) {
    RandomNetwork fused(seed);
    RandomNetwork apart(seed, /*exposed=*/true);
    for (RandomNetwork* net : {&fused, &apart}) build_inverted_residuals(*net, kTypes[1 + seed % 2]);
    INFO("seed ", seed, ":\n", fused.description());
    for (const Backend* backend : cpu_backends().subspan(1)) {
      INFO(backend->name());
      CHECK(largest_difference(fused.run({backend}), apart.run({backend})) <= 1);
    }
  }
}

TEST_CASE("8-bit results far outside their range still saturate") {
  // From well within 16 bits to far past them, where packing needs a clamp first.
  for (const float output_scale : {1e-2F, 1e-4F, 5e-5F, 2e-5F, 1e-6F, 1e-9F}) {
    for (unsigned seed = 0; seed < 8; ++seed) {
      CAPTURE(output_scale);
      RandomNetwork net(seed);
      const DType dtype = kTypes[1 + seed % 2];
      const ValueId x = net.input({net.element(dtype, 1), {1, 5, 9, 64}});
      const bool is_depthwise = seed % 4 < 2;
      const Shape filters = is_depthwise ? Shape{1, 3, 3, 64} : Shape{64, 1, 1, 64};
      const Layer layer = is_depthwise
                              ? Layer(DepthwiseConvolution2d{{1, 1, 1, 1}, {1, 1}, {1, 1}, false, Layout::kNhwc})
                              : Convolution2d{.stride = {1, 1}, .layout = Layout::kNhwc};
      const ValueId weights = net.constant({{DType::kQInt8, 0.3F / 128, 0}, filters});
      net.finish(net.add(layer, {x, weights}, {dtype, output_scale, 7}));
      check_against_reference(net, dtype);
    }
  }
}

TEST_CASE("deep sums are within the relaxed tolerance") {
  for (const int64_t depth : {32, 33, 256, 260, 520, 1152, 4608, 20001}) {
    for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
      CAPTURE(depth);
      RandomNetwork net(depth);
      // The results have a variance of 1.
      const ValueId x = net.input({{dtype}, {13, depth}}, 3);
      net.finish(weighted(net, FullyConnected{true, true}, x, {40, depth}, 0, true));
      check_relaxed(net);
    }
  }
}

TEST_CASE("a long sum of like terms does not stall in float16") {
  RandomNetwork net(0);
  const TensorType row{ElementType{}, {1, 60000}};
  net.finish(net.add(FullyConnected{false, true}, {net.uniform_input(row, 0.1), net.uniform_constant(row, 0.3)}, {}));
  check_relaxed(net);
}

TEST_CASE("relaxed chains are within the relaxed tolerance, on any number of threads") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    RandomNetwork net(seed);
    build_chain(net, DType::kFloat32, seed % 6 == 0 ? 100 : 20);
    INFO("seed ", seed, ":\n", net.description());
    const Backend* backend = cpu_backends().front();
    const std::vector<double> result = run_relaxed(net, backend);
    CHECK(share_of_relaxed_tolerance(result, net.run({backend})) <= 1);
    CHECK(largest_difference(result, run_relaxed(net, backend, 3)) == 0);
  }
}

TEST_CASE("pooling and element-wise layers after a relaxed convolution stay in float16") {
  using enum BinaryOperation;
  for (unsigned seed = 0; seed < 48; ++seed) {
    CAPTURE(seed);
    RandomNetwork net(seed);
    const Shape image{1, net.between(4, 9), net.between(4, 9), net.between(1, 20)};
    const Convolution2d pointwise{.stride = {1, 1}, .layout = Layout::kNhwc};
    ValueId x =
        weighted(net, pointwise, net.input({ElementType{}, image}), {net.between(1, 20), 1, 1, image[3]}, 0, false);
    const Pooling2d pooling{.kind = seed % 2 == 0 ? PoolKind::kMax : PoolKind::kAverage,
                            .pads = {1, 0, 0, 1},
                            .window = {net.between(2, 3), net.between(2, 3)},
                            .stride = {net.between(1, 2), 1},
                            .layout = Layout::kNhwc};
    x = net.add(pooling, {x}, {});
    const ValueId clamped = net.add(Activation{ActivationFunction::kBoundedRelu, 0.3F, -0.2F}, {x}, {});
    const ValueId other = net.one_in(2) ? clamped : net.constant({ElementType{}, {net.type(x).shape[3]}});
    const Layer binary =
        net.one_in(6) ? Layer(Prelu{}) : ElementwiseBinary{net.pick({kAdd, kSub, kMul, kMaximum, kMinimum})};
    x = net.add(binary, {x, other}, {});
    net.finish(net.one_in(2) ? x : net.add(Activation{ActivationFunction::kRelu}, {x}, {}));
    check_relaxed(net);
    if (has_float16_arithmetic()) CHECK(are_all_halves(run_relaxed(net, cpu_backends().front())));
  }
}

TEST_CASE("float16 arithmetic needs leave, and constants that fit it") {
  const auto build = [](double offset) {
    RandomNetwork net(0);
    const ValueId x = weighted(net, FullyConnected{true, true}, net.input({ElementType{}, {8, 32}}), {16, 32}, 0, true);
    net.finish(
        net.add(ElementwiseBinary{BinaryOperation::kSub}, {x, net.uniform_constant({ElementType{}, {1}}, offset)}, {}));
    return net;
  };
  const Backend* cpu = cpu_backends().front();
  CHECK(are_all_halves(run_relaxed(build(1), cpu)) == has_float16_arithmetic());
  CHECK(largest_difference(build(1).run({cpu}), build(1).run({&reference_backend()})) <= 1e-5);
  check_relaxed(build(1e9));
}

TEST_CASE("16-bit integers never compute in float16") {
  RandomNetwork net(0);
  const TensorType words{{DType::kQSymm16, 1.0F / 32768}, {8, 32}};
  const ValueId x =
      net.given_input(make_tensor(words, read_reals({{}, {8, 32}}, net.tensor({{}, {8, 32}}).data.data())));
  const ValueId weights = net.constant({{DType::kQInt8, 1.0F / 512}, {16, 32}});
  net.finish(net.add(FullyConnected{false, true}, {x, weights}, words));
  CHECK(largest_difference(run_relaxed(net, cpu_backends().front()), net.run({&reference_backend()})) <= 1);
}

TEST_CASE("the largest 8-bit sums of a 3x3 convolution are exact") {
  // Winograd's form works with four times the sum, which fits an int32 up to 917 channels.
  for (const int64_t channels : {16, 916, 918}) {
    for (const int weight : {255, -255}) {
      RandomNetwork net(0);
      const ValueId x = net.uniform_input({{DType::kQUInt8, 1, 0}, {1, 12, 12, channels}}, 255);
      const ValueId weights =
          net.uniform_constant({{DType::kQUInt8, 1, weight < 0 ? 255 : 0}, {16, 3, 3, channels}}, std::max(weight, 0));
      // The bias cancels a whole window's sum, so an error of one in it would show.
      const ValueId bias =
          net.uniform_constant({{DType::kInt32}, {16}}, 9.0 * static_cast<double>(channels) * 255 * -weight);
      const Convolution2d layer{{1, 1, 1, 1}, {1, 1}, {1, 1}, true, Layout::kNhwc};
      net.finish(net.add(layer, {x, weights, bias}, {DType::kQUInt8, 1, 100}));

      std::vector<double> expected(size_t{12} * 12 * 16, weight < 0 ? 255 : 0);
      for (int64_t y = 1; y < 11; ++y) std::fill_n(expected.begin() + (y * 12 + 1) * 16, 10 * 16, 100);
      for (const Backend* backend : cpu_backends().subspan(1)) {
        INFO(backend->name(), ", ", channels, " channels, weight ", weight);
        CHECK(largest_difference(net.run({backend}), expected) == 0);
      }
    }
  }
}

TEST_CASE("plain 8-bit sums keep the bits that a float would lose") {
  constexpr int kDepth = 1201;
  const std::vector weights(kDepth, std::byte{127});
  for (const kernels::Isa isa : kernels::supported_isas()) {
    const kernels::Gemm& gemm = kernels::family<kernels::GemmKernels>(isa).bytes();
    const cpu::Matrix matrix(gemm, {.rows = 1, .run_length = kDepth, .encoding = {kernels::Format::kInt8}},
                             weights.data());
    const Buffer packed(matrix.packed_bytes());
    matrix.pack(0, weights.data(), nullptr, packed.data(), Buffer(matrix.scratch_bytes()).data());

    const std::vector<int16_t> input(kDepth + gemm.step_depth, size_of(gemm.input) == 1 ? 0x7F7F : 127);
    const std::vector<ptrdiff_t> offsets = matrix.step_offsets({0});
    const kernels::Pixel pixel;
    std::vector<int32_t> sums(gemm.lanes);
    matrix.multiply(0, packed.data(),
                    {.step_offsets = offsets.data(),
                     .pixels = &pixel,
                     .pixel_count = 1,
                     .input = reinterpret_cast<const std::byte*>(input.data()),
                     .output = reinterpret_cast<std::byte*>(sums.data()),
                     .epilogue = &kernels::kPlainSums},
                    gemm.lanes);
    CHECK(sums[0] == kDepth * 127 * 127);
  }
}

TEST_CASE("matrix products agree with the reference") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    RandomNetwork net(seed);
    net.finish(product(net, kTypes[seed % 3]));
    check_against_reference(net, kTypes[seed % 3]);
  }
}

TEST_CASE("a 1x1 convolution moved ahead of a resize agrees with the reference") {
  for (unsigned seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    RandomNetwork net(seed);
    const Resize resize{{net.between(8, 13), net.between(8, 13)},
                        net.pick({ResizeMethod::kNearest, ResizeMethod::kBilinear}),
                        Layout::kNhwc,
                        seed % 3 == 1,
                        seed % 3 == 2};
    ValueId x = net.add(
        resize, {net.input({ElementType{}, {2, net.between(1, 5), net.between(1, 5), net.between(16, 30)}})}, {});
    if (seed % 2 == 0)
      x = net.add(Concat{3}, {net.input({ElementType{}, {2, resize.size.height, resize.size.width, 5}}), x}, {});
    const Convolution2d pointwise{.stride = {1, 1}, .has_bias = true, .layout = Layout::kNhwc};
    net.finish(weighted(net, pointwise, x, {net.between(1, 20), 1, 1, net.type(x).shape[3]}, 0, true));
    check_against_reference(net, DType::kFloat32);
  }
}

TEST_CASE("fused chains agree with their layers run apart, on any number of threads") {
  for (unsigned seed = 0; seed < 240; ++seed) {
    const DType dtype = kTypes[seed % 3];
    RandomNetwork fused(seed);
    RandomNetwork apart(seed, /*exposed=*/true);
    // Only large images are run in bands.
    for (RandomNetwork* net : {&fused, &apart}) build_chain(*net, dtype, seed % 4 == 0 ? 120 : 20);
    INFO("seed ", seed, ":\n", fused.description());
    const Backend* backend = cpu_backends()[seed / 12 % cpu_backends().size()];
    const Backends backends{backend};
    const std::vector<double> result = fused.run(backends);
    CHECK(largest_difference(result, apart.run(backends)) <= tolerance(dtype));
    CHECK(largest_difference(result, fused.run(backends, 3)) == 0);
  }
}

}  // namespace
}  // namespace nnshim::test
