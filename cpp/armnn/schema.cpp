#include "armnn/schema.h"

namespace nnshim::armnn {
namespace {

using namespace lstm;

// clang-format off
constexpr std::array<const char*, kInputCount> kLstmFieldNames = {
    "", "", "",
    "inputToInputWeights", "inputToForgetWeights", "inputToCellWeights", "inputToOutputWeights",
    "recurrentToInputWeights", "recurrentToForgetWeights", "recurrentToCellWeights", "recurrentToOutputWeights",
    "cellToInputWeights", "cellToForgetWeights", "cellToOutputWeights",
    "inputGateBias", "forgetGateBias", "cellBias", "outputGateBias",
    "projectionWeights", "projectionBias",
    "inputLayerNormWeights", "forgetLayerNormWeights", "cellLayerNormWeights", "outputLayerNormWeights"};

// The fields of LstmInputParams, QLstmInputParams and QuantizedLstmInputParams, in order.

constexpr std::array kLstmParams = {
    kInputToForgetWeights, kInputToCellWeights, kInputToOutputWeights,
    kRecurrentToForgetWeights, kRecurrentToCellWeights, kRecurrentToOutputWeights,
    kForgetGateBias, kCellBias, kOutputGateBias,
    kInputToInputWeights, kRecurrentToInputWeights, kCellToInputWeights, kInputGateBias,
    kProjectionWeights, kProjectionBias, kCellToForgetWeights, kCellToOutputWeights,
    kInputLayerNormWeights, kForgetLayerNormWeights, kCellLayerNormWeights, kOutputLayerNormWeights};
constexpr std::array kQLstmParams = {
    kInputToForgetWeights, kInputToCellWeights, kInputToOutputWeights,
    kRecurrentToForgetWeights, kRecurrentToCellWeights, kRecurrentToOutputWeights,
    kForgetGateBias, kCellBias, kOutputGateBias,
    kInputToInputWeights, kRecurrentToInputWeights, kInputGateBias,
    kProjectionWeights, kProjectionBias, kCellToInputWeights, kCellToForgetWeights, kCellToOutputWeights,
    kInputLayerNormWeights, kForgetLayerNormWeights, kCellLayerNormWeights, kOutputLayerNormWeights};
constexpr std::array kQuantizedLstmParams = {
    kInputToInputWeights, kInputToForgetWeights, kInputToCellWeights, kInputToOutputWeights,
    kRecurrentToInputWeights, kRecurrentToForgetWeights, kRecurrentToCellWeights, kRecurrentToOutputWeights,
    kInputGateBias, kForgetGateBias, kCellBias, kOutputGateBias};
// clang-format on

HeldInputs lstm_params(std::span<const Input> order, const LstmFeatures& features, int slot = 2) {
  HeldInputs held{.connected = kInputToInputWeights, .total = kInputCount, .table = Field{slot, "inputParams"}};
  for (int i = 0; i < std::ssize(order); ++i) {
    const Input input = order[i];
    if (features.uses(input)) held.tensors.push_back({input, {i, kLstmFieldNames[input]}, input == kProjectionBias});
  }
  return held;
}

// Tensors that follow the descriptor.
HeldInputs following(size_t connected, std::initializer_list<const char*> names) {
  HeldInputs held{.connected = connected, .total = connected};
  int slot = kDescriptor.slot;
  for (const char* name : names) held.tensors.push_back({held.total++, {++slot, name}});
  return held;
}

}  // namespace

std::optional<HeldInputs> held_inputs(const Layer& layer, bool older) {
  if (const auto* cell = layer.as<Lstm>()) return lstm_params(kLstmParams, cell->features);
  if (const auto* all = layer.as<UnidirectionalSequenceLstm>()) return lstm_params(kLstmParams, all->cell.features);
  if (const auto* cell = layer.as<QLstm>()) return lstm_params(kQLstmParams, cell->features);
  if (layer.as<QuantizedLstm>()) return lstm_params(kQuantizedLstmParams, QuantizedLstm::kFeatures, 1);
  if (layer.as<BatchNormalization>()) return following(1, {"mean", "variance", "beta", "gamma"});
  if (layer.as<DetectionPostProcess>()) return following(2, {"anchors"});

  std::optional<HeldInputs> held;
  const auto hold_weights = [&](const auto& linear) {
    held = linear.has_bias ? following(1, {"weights", "biases"}) : following(1, {"weights"});
  };
  layer.visit(Family<TransposeConvolution2d>{}, hold_weights);
  if (older) layer.visit(Family<Convolution2d, DepthwiseConvolution2d, FullyConnected>{}, hold_weights);
  return held;
}

}  // namespace nnshim::armnn
