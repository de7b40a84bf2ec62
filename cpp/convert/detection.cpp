#include <algorithm>
#include <array>

#include "convert/families.h"
#include "convert/operands.h"
#include "graph/layers/expect.h"
#include "graph/layers/geometry.h"

namespace nnshim {
namespace {

using Values = std::vector<ValueId>;

int32_t read_limit(OperationReader& op) { return static_cast<int32_t>(op.integer()); }

// For a layer that gives the operation's outputs, and then how many of their rows are real.
void add_counted(OperationReader& op, Layer layer, Values inputs) {
  std::vector<ElementType> types = op.output_elements();
  types.push_back({DType::kInt32});
  const Values results = op.add_node(std::move(layer), std::move(inputs), types);
  for (size_t i = 0; i < op.output_count(); ++i) op.set_output_rows(i, results[i], results.back());
}

// The operands that NNAPI's post-processor and TFLite's have in common.
DetectionPostProcess read_postprocessor(OperationReader& op) {
  DetectionPostProcess layer;
  for (float* scale : {&layer.scale_y, &layer.scale_x, &layer.scale_height, &layer.scale_width}) *scale = op.real();
  layer.regular_nms = op.flag();
  layer.max_detections = read_size(op, "max_detections", 1);
  const int32_t per_box = read_limit(op);
  const int32_t per_class = read_limit(op);
  require(per_box > 0 || layer.regular_nms, "max_classes_per_detection is ", per_box, ", expected at least 1");
  require(per_class > 0 || !layer.regular_nms, "detections_per_class is ", per_class, ", expected at least 1");
  layer.max_classes_per_detection = std::max(per_box, 1);
  layer.detections_per_class = std::max(per_class, 1);
  layer.score_threshold = op.real();
  layer.iou_threshold = op.real();
  return layer;
}

enum Detected : uint8_t { kBoxes, kClasses, kScores, kCount };

// Arm NN's layer takes one image, and exactly four numbers for a box. The results are float32.
Values add_postprocessor(OperationReader& op, const DetectionPostProcess& layer, ValueId encodings, ValueId scores,
                         ValueId anchors) {
  const Shape shape = expect_rank("the scores", op.type(scores), 3);
  const int64_t length = expect_rank("the box encodings", op.type(encodings), 3)[2];
  expect_shape("the box encodings", op.type(encodings), {shape[0], shape[1], std::max<int64_t>(length, 4)});
  require(shape[0] > 0, "the scores, of shape ", shape, ", have no image");
  if (shape[0] > kMaxDetectionBatch) {
    fail(ErrorKind::kLimit, "a batch of ", shape[0], " is past the limit of ", kMaxDetectionBatch, " images");
  }

  const std::array<ElementType, 4> types = {};
  std::array<Values, 4> parts;
  for (uint32_t image = 0; image < shape[0]; ++image) {
    const auto cut = [&](ValueId value, int64_t columns) {
      const Shape size = {1, shape[1], columns};
      if (size == op.shape(value)) return value;
      return op.add(Slice{{image, 0, 0}, {size.begin(), size.end()}}, {value}, op.type(value));
    };
    const Values results = op.add_node(layer, {cut(encodings, 4), cut(scores, shape[2]), anchors}, types);
    for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results[i]);
  }
  Values joined;
  for (const Values& part : parts) joined.push_back(part.size() == 1 ? part[0] : op.add(Concat{0}, part, types[0]));
  return joined;
}

// With real zeros, along one axis.
ValueId pad(OperationReader& op, ValueId value, size_t axis, int64_t before, int64_t after) {
  if (before == 0 && after == 0) return value;
  const TensorType type = op.type(value);
  Pad layer = {std::vector<uint32_t>(size_t{2} * type.shape.rank()), static_cast<float>(type.zero_point)};
  layer.pads[2 * axis] = before;
  layer.pads[2 * axis + 1] = after;
  return op.add(layer, {value}, type);
}

}  // namespace

void convert_bbox_transform(OperationReader& op) {
  finish(op, AxisAlignedBboxTransform{}, {op.tensor(), op.tensor(), op.tensor(), op.tensor()});
}

void convert_box_with_nms_limit(OperationReader& op) {
  const Values inputs = {op.tensor(), op.tensor(), op.tensor()};
  BoxWithNmsLimit layer = {.score_threshold = op.real(), .max_detections = read_limit(op)};
  const int64_t kernel = op.integer();
  require(kernel >= 0 && kernel < std::ssize(names(layer.kernel)), "the kernel is ", kernel, ", expected 0, 1 or 2");
  layer.kernel = static_cast<NmsKernel>(kernel);
  for (float* field : {&layer.iou_threshold, &layer.sigma, &layer.decayed_score_threshold}) *field = op.real();
  add_counted(op, layer, inputs);
}

void convert_generate_proposals(OperationReader& op) {
  const Values in = {op.tensor(), op.tensor(), op.tensor(), op.tensor()};
  const GenerateProposals layer = {.stride_y = op.real(),
                                   .stride_x = op.real(),
                                   .max_before_nms = read_limit(op),
                                   .max_after_nms = read_limit(op),
                                   .iou_threshold = op.real(),
                                   .min_size = op.real()};
  const Layout layout = read_layout(op);
  add_counted(op, layer, {to_nhwc(op, in[0], layout), to_nhwc(op, in[1], layout), in[2], in[3]});
}

void convert_non_max_suppression(OperationReader& op) {
  const std::vector<ValueId> inputs = {op.tensor(), op.tensor()};
  const NonMaxSuppression layer = {read_size(op, "the most boxes"), op.real(), op.real(), op.real()};
  finish(op, layer, inputs);
}

void convert_heatmap_max_keypoint(OperationReader& op) {
  const Values in = {op.tensor(), op.tensor()};
  finish(op, HeatmapMaxKeypoint{}, {to_nhwc(op, in[0], read_layout(op)), in[1]});
}

// ROI_POOLING and ROI_ALIGN.
void convert_roi(OperationReader& op) {
  const Values in = {op.tensor(), op.tensor(), op.tensor()};
  RoiAlign align;
  align.bins.size.height = read_size(op, "output_height", 1);
  align.bins.size.width = read_size(op, "output_width", 1);
  align.bins.stride_y = op.real();
  align.bins.stride_x = op.real();
  const bool aligns = op.code() == nnapi::OperationCode::kRoiAlign;
  if (aligns) {
    align.samples.height = read_size(op, "height_samples", 0);
    align.samples.width = read_size(op, "width_samples", 0);
  }
  const Layout layout = read_layout(op);
  const ValueId pooled = op.add(aligns ? Layer(align) : align.bins, {to_nhwc(op, in[0], layout), in[1], in[2]});
  op.set_output(0, from_nhwc(op, pooled, layout));
}

void convert_detection_postprocessing(OperationReader& op) {
  const ValueId scores = op.tensor();
  const ValueId encodings = op.tensor();
  const ValueId anchors = op.tensor();
  DetectionPostProcess layer = read_postprocessor(op);
  require(layer.score_threshold >= 0 && layer.iou_threshold >= 0, "the score and IoU thresholds are ",
          layer.score_threshold, " and ", layer.iou_threshold, ", expected 0 or more");
  // NNAPI drops what equals a threshold, where the layer keeps it.
  layer.score_threshold = -just_below(-layer.score_threshold);
  layer.iou_threshold = just_below(layer.iou_threshold);
  layer.classes = std::max<int64_t>(op.shape(scores).innermost() - 1, 0);
  // It also leaves no gaps between boxes if there are fewer classes than asked for, and it counts rows.
  const int64_t asked = layer.regular_nms ? 1 : layer.max_classes_per_detection;
  layer.max_classes_per_detection = std::min<int64_t>(asked, layer.classes);
  const int64_t spare_rows = checked_product(asked - layer.max_classes_per_detection, layer.max_detections);

  Values found = add_postprocessor(op, layer, encodings, scores, anchors);
  const ElementType real = {DType::kFloat32};
  if (layer.max_classes_per_detection > 1) {
    const Activation times = {ActivationFunction::kLinear, static_cast<float>(layer.max_classes_per_detection), 0};
    found[kCount] = op.add(times, {found[kCount]}, real);
  }
  if (op.flag()) {
    // Labels count the background, in the rows that are used: those whose score is above 0.
    const ValueId capped = op.add(Activation{ActivationFunction::kBoundedRelu, 1, 0}, {found[kScores]}, real);
    const ValueId is_used = op.add(ElementwiseUnary{UnaryOperation::kCeil}, {capped}, real);
    found[kClasses] = op.add(ElementwiseBinary{BinaryOperation::kAdd}, {found[kClasses], is_used}, real);
  }
  size_t output = 0;
  for (const Detected part : {kScores, kBoxes, kClasses, kCount}) {
    const ValueId value = part == kCount ? found[part] : pad(op, found[part], 1, 0, spare_rows);
    const ElementType type = op.output_element(output);
    op.set_output(output++, type.dtype == real.dtype ? value : op.add(Cast{}, {value}, type));
  }
}

void convert_tflite_detection_postprocess(OperationReader& op) {
  const ValueId encodings = op.tensor();
  ValueId scores = op.tensor();
  const ValueId anchors = op.tensor();
  DetectionPostProcess layer = read_postprocessor(op);
  layer.classes = read_size(op, "classes", 1);
  const bool lacks_background = expect_rank("the scores", op.type(scores), 3)[2] == layer.classes;
  if (lacks_background) scores = pad(op, scores, 2, 1, 0);
  const Values found = add_postprocessor(op, layer, encodings, scores, anchors);
  for (size_t i = 0; i < found.size(); ++i) op.set_output(i, found[i]);
}

}  // namespace nnshim
