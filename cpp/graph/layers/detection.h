// Layers that work on boxes and regions of interest. Images are NHWC. A box is x1, y1, x2, y2 unless said otherwise.
//
// Where the number of results depends on the data, outputs have room for the most there can be, unused rows are zero,
// and the last output is their count.
#pragma once

#include "graph/layers/common.h"

namespace nnshim {

// The neighbouring float, to turn >= into >. It is never subnormal, as a caller's thread may take those for zero.
float just_below(float threshold);

// Decodes the boxes of one image, and keeps the best that do not overlap.
// Inputs: encodings [1, anchors, 4], scores [1, anchors, 1 + classes] with the background first, anchors [anchors, 4].
// Encodings and anchors are y, x, height, width. Outputs: boxes as y1, x1, y2, x2; classes; scores; the count of boxes.
struct DetectionPostProcess {
  static constexpr std::string_view kName = "DetectionPostProcess";

  uint32_t max_detections = 0;
  uint32_t max_classes_per_detection = 0;  // without regular NMS, each box fills this many rows
  uint32_t detections_per_class = 0;       // with regular NMS
  float score_threshold = 0;               // a score equal to it passes
  float iou_threshold = 0;                 // an overlap equal to it passes
  uint32_t classes = 0;
  bool regular_nms = false;  // suppress within each class, rather than once by each box's best score
  float scale_x = 0;
  float scale_y = 0;
  float scale_width = 0;
  float scale_height = 0;

  static void fields(auto& self, auto&& visit) {
    visit("max_detections", self.max_detections);
    visit("max_classes_per_detection", self.max_classes_per_detection);
    visit("detections_per_class", self.detections_per_class);
    visit("score_threshold", self.score_threshold);
    visit("iou_threshold", self.iou_threshold);
    visit("classes", self.classes);
    visit("regular_nms", self.regular_nms);
    visit("scale_x", self.scale_x);
    visit("scale_y", self.scale_y);
    visit("scale_width", self.scale_width);
    visit("scale_height", self.scale_height);
  }
};
Shapes infer(const DetectionPostProcess& layer, Inputs inputs);

// Inputs: boxes [n, 4], deltas [n, classes * 4], each box's image [n], the images' heights and widths [images, 2].
struct AxisAlignedBboxTransform {
  static constexpr std::string_view kName = "AxisAlignedBboxTransform";
  static constexpr bool kExtension = true;

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const AxisAlignedBboxTransform& layer, Inputs inputs);

enum class NmsKernel : int8_t { kHard, kLinear, kGaussian };
constexpr auto names(NmsKernel /*tag*/) { return std::array{"Hard", "Linear", "Gaussian"}; }

// Inputs: scores [n, classes] with the background first, boxes [n, classes * 4], each box's image [n].
// Outputs: scores, boxes, classes, images, count.
struct BoxWithNmsLimit {
  static constexpr std::string_view kName = "BoxWithNmsLimit";
  static constexpr bool kExtension = true;

  float score_threshold = 0;
  int32_t max_detections = -1;  // for each image; negative for no limit
  NmsKernel kernel = NmsKernel::kHard;
  float iou_threshold = 0;
  float sigma = 0;
  float decayed_score_threshold = 0;

  static void fields(auto& self, auto&& visit) {
    visit("score_threshold", self.score_threshold);
    visit("max_detections", self.max_detections);
    visit("kernel", self.kernel);
    visit("iou_threshold", self.iou_threshold);
    visit("sigma", self.sigma);
    visit("decayed_score_threshold", self.decayed_score_threshold);
  }
};
Shapes infer(const BoxWithNmsLimit& layer, Inputs inputs);

// Inputs: scores [images, h, w, anchors], deltas [images, h, w, anchors * 4], anchors [anchors, 4], the images' heights
// and widths [images, 2]. Outputs: scores, boxes, images, count.
struct GenerateProposals {
  static constexpr std::string_view kName = "GenerateProposals";
  static constexpr bool kExtension = true;

  float stride_y = 0;
  float stride_x = 0;
  int32_t max_before_nms = 0;  // for each image; 0 or less for no limit
  int32_t max_after_nms = 0;
  float iou_threshold = 0;
  float min_size = 0;

  static void fields(auto& self, auto&& visit) {
    visit("stride_y", self.stride_y);
    visit("stride_x", self.stride_x);
    visit("max_before_nms", self.max_before_nms);
    visit("max_after_nms", self.max_after_nms);
    visit("iou_threshold", self.iou_threshold);
    visit("min_size", self.min_size);
  }
};
Shapes infer(const GenerateProposals& layer, Inputs inputs);

// Inputs: heatmaps [n, size, size, keypoints], boxes [n, 4]. Outputs: scores [n, keypoints], x and y [n, keypoints, 2].
struct HeatmapMaxKeypoint {
  static constexpr std::string_view kName = "HeatmapMaxKeypoint";
  static constexpr bool kExtension = true;

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const HeatmapMaxKeypoint& layer, Inputs inputs);

// The maximum over each bin of each region. Inputs: features, regions [n, 4], each region's image [n].
struct RoiPooling {
  static constexpr std::string_view kName = "RoiPooling";
  static constexpr bool kExtension = true;

  Size2d size = {};
  float stride_y = 0;  // regions' units for each pixel of the features
  float stride_x = 0;

  static void fields(auto& self, auto&& visit) {
    visit("height", self.size.height);
    visit("width", self.size.width);
    visit("stride_y", self.stride_y);
    visit("stride_x", self.stride_x);
  }
};
Shapes infer(const RoiPooling& layer, Inputs inputs);

// The mean of bilinear samples in each bin of each region. Inputs are RoiPooling's.
struct RoiAlign {
  static constexpr std::string_view kName = "RoiAlign";
  static constexpr bool kExtension = true;

  RoiPooling bins = {};
  Size2d samples = {};  // in each bin; 0 for one to a pixel

  static void fields(auto& self, auto&& visit) {
    RoiPooling::fields(self.bins, visit);
    visit("samples_y", self.samples.height);
    visit("samples_x", self.samples.width);
  }
};
Shapes infer(const RoiAlign& layer, Inputs inputs);

// TensorFlow's. Inputs: boxes [count, 4] as two opposite corners, and their scores. Outputs: the indices and the scores
// of the boxes that are kept, best first and followed by zeros; how many there are.
struct NonMaxSuppression {
  static constexpr std::string_view kName = "NonMaxSuppression";
  static constexpr bool kExtension = true;

  uint32_t max_boxes = 0;
  float iou_threshold = 0;
  float score_threshold = 0;
  float sigma = 0;  // if positive, a lesser overlap lowers a score by a factor of exp(-iou^2 / (2 * sigma))

  static void fields(auto& self, auto&& visit) {
    visit("max_boxes", self.max_boxes);
    visit("iou_threshold", self.iou_threshold);
    visit("score_threshold", self.score_threshold);
    visit("sigma", self.sigma);
  }
};
Shapes infer(const NonMaxSuppression& layer, Inputs inputs);

using DetectionLayers = Family<DetectionPostProcess, NonMaxSuppression, AxisAlignedBboxTransform, BoxWithNmsLimit,
                               GenerateProposals, HeatmapMaxKeypoint, RoiPooling, RoiAlign>;

}  // namespace nnshim
