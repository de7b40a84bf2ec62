#include "armnn/tensors.h"

#include <algorithm>

#include "armnn/schema.h"

namespace nnshim::armnn {
namespace {

bool has_scale(DType dtype) { return is_quantized(dtype) || dtype == DType::kInt32; }

void read_quantization(const Table& info, TensorType& type) {
  const std::span<const float> scales = info.list<float>(kScales);
  const auto axis = info.get<int32_t>(kScalesAxis);
  const bool spans_axis = axis >= 0 && axis < type.shape.rank() && type.shape[axis] == std::ssize(scales);
  if (scales.empty()) {
    type.scale = info.get(kScale, 1.0F);
    type.zero_point = info.get<int32_t>(kZeroPoint);
    // Older releases default to this on bytes that are only moved about or cast.
    if (is_quantized(type.dtype) && type.scale == 0) type.scale = 1;
  } else if (scales.size() == 1 && !spans_axis) {
    type.scale = scales[0];
  } else {
    type.channels = std::make_shared<ChannelScales>(ChannelScales{axis, {scales.begin(), scales.end()}});
  }
}

}  // namespace

const TensorType& Declared::complete() const {
  if (!has_shape) fail(ErrorKind::kUnsupported, kDimensions.name, " are not all known");
  type.validate();
  return type;
}

Declared read_info(const Table& info) {
  const auto code = info.get<uint8_t>(kDataType);
  require(code < kDTypes.size(), kDataType.name, " ", code, " is unknown");
  const auto dimensionality = info.get(kDimensionality, Dimensionality::kKnown);
  require(dimensionality <= Dimensionality::kScalar, kDimensionality.name, " is unknown");

  Declared declared;
  declared.type.dtype = kDTypes[code];
  declared.has_shape = dimensionality != Dimensionality::kUnknown;
  if (dimensionality == Dimensionality::kKnown) {
    declared.type.shape = Shape::of(info.list<uint32_t>(kDimensions));
    for (const uint8_t known : info.list<uint8_t>(kSpecificity)) declared.has_shape &= known != 0;
  }
  if (has_scale(declared.type.dtype)) read_quantization(info, declared.type);
  return declared;
}

Tensor read_tensor(const Table& tensor) {
  const TensorType type = read_info(tensor.child(kInfo)).complete();
  const auto tag = tensor.get<uint8_t>(kDataTag);
  require(tag == data_tag(type.dtype), kDataTag.name, " ", tag, " does not hold ", type.dtype);
  Bytes data = tensor.child(kData).data(kElements, size_of(type.dtype));
  require(data.size() == type.bytes(), kData.name, " has ", data.size(), " bytes, but ", type, " takes ", type.bytes());
  return {type, std::move(data)};
}

Ref write_info(FlatBuilder& builder, const TensorType& type) {
  const auto found = std::find(kDTypes.rbegin(), kDTypes.rend(), type.dtype);
  if (found == kDTypes.rend()) fail(ErrorKind::kUnsupported, "a .armnn file cannot hold ", type.dtype, " tensors");
  const Cell code(kDataType, static_cast<uint8_t>(kDTypes.rend() - found - 1));

  // Arm NN takes a scalar to have one dimension, of 1.
  const bool scalar = type.shape.rank() == 0;
  std::array<uint32_t, kMaxRank> dims{1};
  std::copy(type.shape.begin(), type.shape.end(), dims.begin());
  const Cell shape(kDimensions, builder.list(std::span(dims).first(scalar ? 1 : type.shape.rank())));
  const Cell kind(kDimensionality, scalar ? Dimensionality::kScalar : Dimensionality::kKnown);

  if (!has_scale(type.dtype)) return builder.table({shape, kind, code});
  if (!type.channels) return builder.table({shape, kind, {kScale, type.scale}, {kZeroPoint, type.zero_point}, code});
  const Ref scales = builder.list(type.channels->scales);
  return builder.table({shape, kind, {kScales, scales}, {kScalesAxis, type.channels->axis}, code});
}

Ref write_tensor(FlatBuilder& builder, Ref info, DType dtype, const Bytes& data) {
  const Ref elements = builder.table({{kElements, builder.data(data, size_of(dtype))}});
  return builder.table({{kInfo, info}, {kData, elements}, {kDataTag, data_tag(dtype)}});
}

}  // namespace nnshim::armnn
