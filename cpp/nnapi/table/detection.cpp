// Signatures of the operations on boxes and regions of interest.
#include "nnapi/table/table.h"

namespace nnshim::nnapi::table {
namespace {

template <OperandCode kIfQuantized, OperandCode... kOthers>
Choice float_or(OperandCode data) {
  return kFloat.has(data) ? as_data(data) : one_of<kIfQuantized, kOthers...>(data);
}

Spec boxes(std::string_view name = "boxes") { return tensor(name, float_or<kU16>).quantized(Quantization::kEighths); }
Spec labels(std::string_view name) { return tensor(name, one_of<kI32>); }

void add_regions(Table& table) {
  const Takes reals = Takes(kFloat | kQuant8);
  const List regions =
      List{image(), boxes("rois"), labels("batch_indices")} +
      List{integer("output_height"), integer("output_width"), real("height_ratio"), real("width_ratio")};
  table.add(Op::kRoiPooling, "ROI_POOLING", 3, reals).form(regions + List{nchw()}, {same_output()});
  table.add(Op::kRoiAlign, "ROI_ALIGN", 3, reals)
      .form(regions + List{integer("height_samples").defaults_to(0), integer("width_samples").defaults_to(0), nchw()},
            {output()});
  table.add(Op::kNonMaxSuppression, "NON_MAX_SUPPRESSION", kNoLevel, Takes(kF32))
      .form({data("boxes"), tensor("scores"), integer("max_boxes"), Spec("iou_threshold", Kind::kReal, as_element),
             Spec("score_threshold", Kind::kReal, as_element), Spec("sigma", Kind::kReal, as_element).defaults_to(0)},
            {tensor("indices", one_of<kI32>), tensor("scores"), tensor("count", one_of<kI32>)});
  table.add(Op::kHeatmapMaxKeypoint, "HEATMAP_MAX_KEYPOINT", 3, reals)
      .form({image("heatmaps"), boxes(), nchw()}, {tensor("scores"), boxes("keypoints")});
}

void add_proposals(Table& table) {
  const Takes reals = Takes(kFloat | kQuant8);
  const Spec kept_scores = tensor("scores").quantized(Quantization::kAsData);
  table.add(Op::kAxisAlignedBboxTransform, "AXIS_ALIGNED_BBOX_TRANSFORM", 3, Takes(kFloat | kU16))
      .form({boxes("rois").decides_types(), tensor("deltas", float_or<kU8, kI8>), labels("batch_indices"),
             boxes("image_sizes")},
            {boxes("output")});
  table.add(Op::kBoxWithNmsLimit, "BOX_WITH_NMS_LIMIT", 3, reals)
      .form({data("scores"), boxes(), labels("batch_indices"), real("score_threshold"), integer("max_detections"),
             integer("kernel").defaults_to(0), real("iou_threshold"), real("sigma"), real("nms_score_threshold")},
            {kept_scores, boxes(), labels("classes"), labels("batch_indices")});
  table.add(Op::kGenerateProposals, "GENERATE_PROPOSALS", 3, reals)
      .form({image("scores"), tensor("deltas"), tensor("anchors", float_or<kSymm16>).quantized(Quantization::kEighths),
             boxes("image_sizes"), real("height_ratio"), real("width_ratio"), integer("pre_nms_limit"),
             integer("post_nms_limit"), real("iou_threshold"), real("min_size"), nchw()},
            {kept_scores, boxes(), labels("batch_indices")});
}

void add_postprocessors(Table& table) {
  const List options =
      List{real("scale_y"), real("scale_x"), real("scale_h"), real("scale_w"), flag("use_regular_nms")} +
      List{integer("max_detections"), integer("max_classes_per_detection"), integer("detections_per_class")} +
      List{real("score_threshold"), real("iou_threshold")};
  table.add(Op::kDetectionPostprocessing, "DETECTION_POSTPROCESSING", 3, Takes(kFloat))
      .form(List{data("scores"), tensor("deltas"), tensor("anchors")} + options + List{flag("label_background")},
            {tensor("scores"), tensor("boxes"), labels("classes"), labels("counts")});

  const auto input = [](std::string_view name) { return tensor(name, one_of<kF32, kU8, kI8>); };
  const auto result = [](std::string_view name) { return tensor(name, one_of<kF32>); };
  table.add(Op::kTfliteDetectionPostprocess, "TFLITE_DETECTION_POSTPROCESS", kNoLevel, Takes(kQuant8 | kF32))
      .form(List{data("box_encodings"), input("scores"), input("anchors")} + options + List{integer("classes")},
            {result("boxes"), result("classes"), result("scores"), result("count")});
}

}  // namespace

void add_detection(Table& table) {
  add_regions(table);
  add_proposals(table);
  add_postprocessors(table);
}

}  // namespace nnshim::nnapi::table
