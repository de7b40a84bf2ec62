// Holds the cpu backend's recurrent layers and detection post-processor to the reference, on every instruction set.
#include "backends/cpu/cpu_backend.h"
#include "random_network.h"

namespace nnshim::test {
namespace {

using namespace lstm;

void check_some_output(RandomNetwork& net, const std::vector<ValueId>& outputs, double tolerance) {
  net.finish(outputs[net.between(0, std::ssize(outputs) - 1)]);
  const std::vector<double> expected = net.run({&reference_backend()});
  for (const Backend* backend : cpu_backends().subspan(1)) {
    INFO(backend->name(), '\n', net.description());
    const std::vector<double> actual = net.run({backend});
    CHECK(largest_difference(actual, expected) <= tolerance);
    CHECK(net.run({backend}, 3) == actual);
  }
}

struct Sizes {
  explicit Sizes(RandomNetwork& net)
      : time_major(net.one_in(2)),
        input{net.between(1, 9), net.between(1, 9), net.between(1, 40)},
        units(net.between(4, 70)) {}

  int64_t batches() const { return Sequence(input, time_major).batches; }

  bool time_major;
  Shape input;
  int64_t units;
};

LstmFeatures some_features(RandomNetwork& net) { return {net.one_in(2), net.one_in(2), net.one_in(2), net.one_in(2)}; }

std::vector<ValueId> lstm_inputs(RandomNetwork& net, const Sizes& sizes, const LstmFeatures& features, bool quantized) {
  const int64_t width = features.projection ? net.between(1, 40) : sizes.units;
  const auto add = [&](const ElementType& integers, const Shape& shape, double extent) {
    const TensorType type{quantized ? integers : ElementType{}, shape};
    extent = is_integer(type.dtype) ? 9000 : extent;
    return net.one_in(4) ? net.input(type, extent) : net.constant(type, extent);
  };
  const auto matrix = [&](int64_t rows, int64_t columns) {
    const double extent = 1 / std::sqrt(columns);
    return add({DType::kQSymm8, static_cast<float>(extent / net.between(10, 200))}, {rows, columns}, extent);
  };

  std::vector<ValueId> inputs(kInputCount, kNone);
  inputs[kInput] = net.input({net.element(quantized ? DType::kQInt8 : DType::kFloat32, 2), sizes.input});
  inputs[kOutputState] = add(net.element(DType::kQInt8, 1), {sizes.batches(), width}, 1);
  inputs[kCellState] = add({DType::kQSymm16, std::ldexp(1.0F, -static_cast<int>(net.between(9, 15)))},
                           {sizes.batches(), sizes.units}, 1);
  for (const Gate gate : kGates) {
    if (!features.uses(bias(gate))) continue;
    inputs[input_weights(gate)] = matrix(sizes.units, sizes.input[2]);
    inputs[recurrent_weights(gate)] = matrix(sizes.units, width);
    inputs[bias(gate)] = add({DType::kInt32}, {sizes.units}, 1);
    for (const size_t input : {peephole_weights(gate), norm_weights(gate)}) {
      if (features.uses(input)) inputs[input] = add({DType::kQSymm16, 0.01F}, {sizes.units}, 0.5);
    }
  }
  if (features.projection) inputs[kProjectionWeights] = matrix(width, sizes.units);
  if (features.projection && net.one_in(2)) inputs[kProjectionBias] = add({DType::kInt32}, {width}, 1);
  return inputs;
}

TEST_CASE("a float LSTM agrees with the reference") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    RandomNetwork net(seed);
    const Sizes sizes(net);
    const Lstm cell{net.pick({CellActivation::kTanh, CellActivation::kSigmoid, CellActivation::kRelu1}),
                    net.pick({0.0F, 0.7F}), net.pick({0.0F, 0.3F}), some_features(net)};
    const std::vector<ValueId> inputs = lstm_inputs(net, sizes, cell.features, false);
    check_some_output(net, net.add_node(UnidirectionalSequenceLstm{cell, sizes.time_major}, inputs, {{}, {}, {}}),
                      1e-5);
  }
}

TEST_CASE("an integer LSTM agrees with the reference to the bit") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    RandomNetwork net(seed);
    const Sizes sizes(net);
    const ElementType hidden = net.element(DType::kQInt8, 1);
    const QLstm cell{some_features(net),           net.pick({0.0F, 0.7F}), net.pick({0.0F, 0.3F}),
                     {1e-3F, 3e-4F, 1e-5F, 2e-3F}, hidden.zero_point,      hidden.scale};
    const std::vector<ValueId> inputs = lstm_inputs(net, sizes, cell.features, true);
    const ElementType state = net.type(inputs[kOutputState]);
    check_some_output(
        net, net.add_node(SequenceQLstm{cell, sizes.time_major}, inputs, {state, net.type(inputs[kCellState]), state}),
        0);
  }
}

TEST_CASE("a sequence RNN agrees with the reference") {
  for (unsigned seed = 0; seed < 15; ++seed) {
    RandomNetwork net(seed);
    const Sizes sizes(net);
    const SequenceRnn layer{net.pick({CellActivation::kNone, CellActivation::kRelu, CellActivation::kTanh}),
                            sizes.time_major};
    const std::vector inputs{net.input({{}, sizes.input}), net.constant({{}, {sizes.units, sizes.input[2]}}, 0.2),
                             net.constant({{}, {sizes.units, sizes.units}}, 0.1), net.constant({{}, {sizes.units}}),
                             net.input({{}, {sizes.batches(), sizes.units}})};
    check_some_output(net, net.add_node(layer, inputs, {{}, {}}), 1e-5);
  }
}

TEST_CASE("the detection post-processor agrees with the reference") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    RandomNetwork net(seed);
    const DetectionPostProcess layer{net.between(1, 9),
                                     net.between(1, 3),
                                     net.between(1, 3),
                                     net.pick({-9.0F, 0.5F}),
                                     0.3F,
                                     net.between(1, 40),
                                     net.one_in(2),
                                     10,
                                     8,
                                     5,
                                     4};
    const int64_t anchors = net.between(1, 50);
    const auto input = [&](const Shape& shape) {
      return net.input({net.element(net.pick({DType::kFloat32, DType::kQUInt8, DType::kQInt8}), 1), shape});
    };
    const std::vector inputs{input({1, anchors, 4}), input({1, anchors, layer.classes + 1}), input({anchors, 4})};
    check_some_output(net, net.add_node(layer, inputs, {{}, {}, {}, {}}), 0);
  }
}

}  // namespace
}  // namespace nnshim::test
