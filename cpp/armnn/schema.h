// The facts of ArmnnSchema.fbs that reading and writing share. Descriptors are not here: each layer's fields() is its.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "armnn/flat.h"
#include "graph/graph.h"

namespace nnshim::armnn {

inline constexpr const char* kIdentifier = "ARMN";

// SerializedGraph and FeatureCompatibilityVersions
inline constexpr Field kLayers{0, "layers"}, kInputIds{1, "inputIds"}, kOutputIds{2, "outputIds"},
    kFeatureVersions{3, "featureVersions"};
inline constexpr Field kBindingIdsScheme{0, "bindingIdsScheme"}, kWeightsLayoutScheme{1, "weightsLayoutScheme"},
    kConstantTensorsAsInputs{2, "constantTensorsAsInputs"};
// AnyLayer, and the table of each kind of layer
inline constexpr Field kTag{0, "layer_type"}, kLayer{1, "layer"};
inline constexpr Field kBase{0, "base"}, kDescriptor{1, "descriptor"}, kBindingId{1, "layerBindingId"},
    kConstant{1, "input"}, kWeights{2, "weights"};
// LayerBase, InputSlot and OutputSlot
inline constexpr Field kIndex{0, "index"}, kLayerName{1, "layerName"}, kLayerType{2, "layerType"},
    kInputSlots{3, "inputSlots"}, kOutputSlots{4, "outputSlots"};
inline constexpr Field kConnection{1, "connection"}, kIsOverridden{2, "isOverridden"},
    kOverriddenInfo{3, "overriddenTensorInfo"}, kTensorInfo{1, "tensorInfo"};
// TensorInfo
inline constexpr Field kDimensions{0, "dimensions"}, kDataType{1, "dataType"}, kScale{2, "quantizationScale"},
    kZeroPoint{3, "quantizationOffset"}, kScales{4, "quantizationScales"}, kScalesAxis{5, "quantizationDim"},
    kDimensionality{6, "dimensionality"}, kSpecificity{7, "dimensionSpecificity"};
// ConstTensor; and ByteData, its siblings and UintVector
inline constexpr Field kInfo{0, "info"}, kDataTag{1, "data_type"}, kData{2, "data"}, kElements{0, "data"};
// OriginsDescriptor, ViewsDescriptor, StackDescriptor and MeanDescriptor, which differ from our layers
inline constexpr Field kAxis{0, "axis"}, kViewCount{1, "numViews"}, kViewRank{2, "numDimensions"},
    kViewOrigins{3, "viewOrigins"}, kOrigins{0, "origins"}, kViewSizes{1, "viewSizes"}, kStackCount{1, "numInputs"},
    kStackShape{2, "inputShape"}, kKeepDims{1, "keepDims"};

enum class Dimensionality : uint32_t { kUnknown, kKnown, kScalar };

// Indexed by the DataType code. Of two codes for one type, the earlier is deprecated.
inline constexpr std::array kDTypes = {DType::kFloat16, DType::kFloat32, DType::kQUInt8, DType::kInt32,
                                       DType::kBool,    DType::kQSymm16, DType::kQUInt8, DType::kQSymm16,
                                       DType::kQInt8,   DType::kQSymm8,  DType::kInt64};

// ByteData, ShortData, IntData and LongData are 1 to 4.
constexpr uint8_t data_tag(DType dtype) { return std::bit_width(size_of(dtype)); }

struct LayerKind {
  std::string_view name;
  uint32_t layer_type;  // the schema numbers the kinds twice, differently
};

// Indexed by the tag in the Layer union.
// clang-format off
inline constexpr auto kLayerKinds = std::to_array<LayerKind>({
    {"", 0}, {"Activation", 9}, {"Addition", 0}, {"BatchToSpaceNd", 14}, {"BatchNormalization", 23}, {"Constant", 12},
    {"Convolution2d", 7}, {"DepthwiseConvolution2d", 8}, {"FullyConnected", 11}, {"Input", 1}, {"Multiplication", 2},
    {"Output", 3}, {"Permute", 10}, {"Pooling2d", 4}, {"Reshape", 5}, {"Softmax", 6}, {"SpaceToBatchNd", 13},
    {"Division", 15}, {"Minimum", 16}, {"Equal", 17}, {"Maximum", 18}, {"Normalization", 19}, {"Pad", 20},
    {"Rsqrt", 21}, {"Floor", 22}, {"Greater", 24}, {"ResizeBilinear", 25}, {"Subtraction", 26}, {"StridedSlice", 27},
    {"Gather", 28}, {"Mean", 29}, {"Merger", 30}, {"L2Normalization", 31}, {"Splitter", 32},
    {"DetectionPostProcess", 33}, {"Lstm", 34}, {"QuantizedLstm", 45}, {"Quantize", 35}, {"Dequantize", 36},
    {"Merge", 37}, {"Switch", 38}, {"Concat", 39}, {"SpaceToDepth", 40}, {"Prelu", 41}, {"TransposeConvolution2d", 42},
    {"Resize", 43}, {"Stack", 44}, {"Abs", 46}, {"ArgMinMax", 47}, {"Slice", 48}, {"DepthToSpace", 49},
    {"InstanceNormalization", 50}, {"LogSoftmax", 51}, {"Comparison", 52}, {"StandIn", 53}, {"ElementwiseUnary", 54},
    {"Transpose", 55}, {"QLstm", 56}, {"Fill", 57}, {"Rank", 58}, {"LogicalBinary", 59}, {"Reduce", 60}, {"Cast", 61},
    {"Shape", 62}, {"UnidirectionalSequenceLstm", 63}, {"ChannelShuffle", 64}, {"Convolution3d", 65}, {"Pooling3d", 66},
    {"GatherNd", 67}, {"BatchMatMul", 68}, {"ElementwiseBinary", 69}, {"ReverseV2", 70}, {"Tile", 71},
    {"ScatterNd", 72},
});
// clang-format on

// 0 for a layer that the schema lacks.
constexpr uint8_t tag_of(std::string_view name) {
  uint8_t tag = kLayerKinds.size() - 1;
  while (tag > 0 && kLayerKinds[tag].name != name) --tag;
  return tag;
}

inline constexpr uint8_t kInputTag = tag_of("Input"), kOutputTag = tag_of("Output"), kConstantTag = tag_of("Constant"),
                         kStandInTag = tag_of(StandIn::kName);

// The inputs that the file keeps inside a layer, rather than connecting them to it.
struct HeldInputs {
  struct Held {
    size_t input;
    Field field;
    bool optional = false;
  };

  size_t connected = 0;  // how many inputs come before them
  size_t total = 0;
  std::optional<Field> table = std::nullopt;  // they are in the layer's own table, or else in this one within it
  std::vector<Held> tensors = {};             // those that this layer uses
};

// Older files keep the weights of convolutions and FullyConnected inside too.
std::optional<HeldInputs> held_inputs(const Layer& layer, bool older = false);

}  // namespace nnshim::armnn
