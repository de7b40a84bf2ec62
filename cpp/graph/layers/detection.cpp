#include "graph/layers/detection.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/layers/expect.h"

namespace nnshim {
namespace {

void check_image_indices(const TensorType& indices, int64_t boxes) {
  expect_shape("the batch indices", indices, {boxes});
  expect_dtype("the batch indices", indices, DType::kInt32);
}

void check_strides(float y, float x) {
  require(y > 0 && x > 0, "the strides are ", y, " and ", x, ", expected above 0");
}

}  // namespace

float just_below(float threshold) {
  using Limits = std::numeric_limits<float>;
  return threshold == 0 ? -Limits::min() : std::nextafter(threshold, -Limits::infinity());
}

Shapes infer(const DetectionPostProcess& layer, Inputs inputs) {
  inputs.expect(3);
  const int64_t anchors = expect_rank("the box encodings", inputs[0], 3)[1];
  expect_shape("the box encodings", inputs[0], {1, anchors, 4});
  expect_shape("the scores", inputs[1], {1, anchors, int64_t{layer.classes} + 1});
  expect_shape("the anchors", inputs[2], {anchors, 4});
  require(anchors > 0, "has no anchor");
  require(layer.classes > 0, "has no class but the background");
  require(layer.max_classes_per_detection > 0, "max_classes_per_detection is 0");
  const std::array scales = {layer.scale_y, layer.scale_x, layer.scale_height, layer.scale_width};
  for (const float scale : scales) require(scale > 0, "the scales are ", scales, ", expected above 0");

  const Shape rows = {layer.max_detections, layer.max_classes_per_detection};
  rows.check_limits();
  return {{1, rows.elements(), 4}, {1, rows.elements()}, {1, rows.elements()}, {1}};
}

Shapes infer(const AxisAlignedBboxTransform& /*layer*/, Inputs inputs) {
  inputs.expect(4);
  const Shape& deltas = expect_rank("the deltas", inputs[1], 2);
  require(deltas[1] > 0 && deltas[1] % 4 == 0, "the deltas have shape ", deltas, ", expected 4 columns for each class");
  expect_shape("the boxes", inputs[0], {deltas[0], 4});
  check_image_indices(inputs[2], deltas[0]);
  expect_shape("the image sizes", inputs[3], {expect_rank("the image sizes", inputs[3], 2)[0], 2});
  return {deltas};
}

Shapes infer(const BoxWithNmsLimit& layer, Inputs inputs) {
  inputs.expect(3);
  const Shape& scores = expect_rank("the scores", inputs[0], 2);
  require(scores[1] > 1, "has no class but the background");
  expect_shape("the boxes", inputs[1], {scores[0], scores[1] * 4});
  check_image_indices(inputs[2], scores[0]);
  require(layer.kernel != NmsKernel::kGaussian || layer.sigma > 0, "sigma is ", layer.sigma, ", expected above 0");
  const int64_t most = scores[0] * (scores[1] - 1);
  return {{most}, {most, 4}, {most}, {most}, {1}};
}

Shapes infer(const GenerateProposals& layer, Inputs inputs) {
  inputs.expect(4);
  const auto [images, height, width, anchors] = image_dims(inputs[0].shape, Layout::kNhwc);
  expect_shape("the deltas", inputs[1], {images, height, width, anchors * 4});
  expect_shape("the anchors", inputs[2], {anchors, 4});
  expect_shape("the image sizes", inputs[3], {images, 2});
  int64_t each = height * width * anchors;
  for (const int64_t limit : {layer.max_before_nms, layer.max_after_nms}) {
    if (limit > 0) each = std::min(each, limit);
  }
  return {{images * each}, {images * each, 4}, {images * each}, {1}};
}

Shapes infer(const HeatmapMaxKeypoint& /*layer*/, Inputs inputs) {
  inputs.expect(2);
  const auto [boxes, height, width, keypoints] = image_dims(inputs[0].shape, Layout::kNhwc);
  require(height == width && height >= 2, "the heatmaps are ", height, "x", width, ", expected a square from 2x2 up");
  expect_shape("the boxes", inputs[1], {boxes, 4});
  return {{boxes, keypoints}, {boxes, keypoints, 2}};
}

Shapes infer(const RoiPooling& layer, Inputs inputs) {
  inputs.expect(3);
  const ImageDims features = image_dims(inputs[0].shape, Layout::kNhwc);
  require(features.height > 0 && features.width > 0, "the features, of shape ", inputs[0].shape, ", have no pixels");
  const int64_t regions = expect_rank("the regions", inputs[1], 2)[0];
  expect_shape("the regions", inputs[1], {regions, 4});
  check_image_indices(inputs[2], regions);
  require(layer.size.height > 0 && layer.size.width > 0, "the output size is ", layer.size.height, "x",
          layer.size.width);
  check_strides(layer.stride_y, layer.stride_x);
  return {{regions, layer.size.height, layer.size.width, features.channels}};
}

Shapes infer(const NonMaxSuppression& layer, Inputs inputs) {
  inputs.expect(2);
  expect_shape("the boxes", inputs[0], {expect_rank("the scores", inputs[1], 1)[0], 4});
  require(layer.sigma >= 0, "sigma is ", layer.sigma, ", but may not be negative");
  return {Shape{layer.max_boxes}, Shape{layer.max_boxes}, Shape{}};
}

Shapes infer(const RoiAlign& layer, Inputs inputs) {
  if (std::max(layer.samples.height, layer.samples.width) > kMaxRoiSamples) {
    fail(ErrorKind::kLimit, layer.samples.height, "x", layer.samples.width, " sampling points are past the limit of ",
         kMaxRoiSamples, " along an axis");
  }
  return infer(layer.bins, inputs);
}

}  // namespace nnshim
