// NNAPI's operand and operation codes, with the numbers of its C API, and ours for what it cannot express.
#pragma once

#include <cstdint>

namespace nnshim::nnapi {

// Codes from here to kFirstOem are beyond NNAPI: nnshim runs them, Android would not, and the C API refuses them.
inline constexpr int32_t kBeyondNnapi = 1000;
// NNAPI's deprecated codes for whatever a vendor likes. A model may hold them, but nothing here runs them.
inline constexpr int32_t kFirstOem = 10000;

enum class OperandCode : int32_t {
  kFloat32,
  kInt32,
  kUint32,
  kTensorFloat32,
  kTensorInt32,
  kTensorQuant8Asymm,
  kBool,
  kTensorQuant16Symm,
  kTensorFloat16,
  kTensorBool8,
  kFloat16,
  kTensorQuant8SymmPerChannel,
  kTensorQuant16Asymm,
  kTensorQuant8Symm,
  kTensorQuant8AsymmSigned,
  kModel,

  kTensorInt64 = kBeyondNnapi,
  kTensorQuant4Symm,  // of constants only, with one scale, or one for each channel or block

  kOemScalar = kFirstOem,
  kTensorOemByte,
};

// signatures.h lists every operation's operands. Beyond NNAPI, five of its operations take more at the end:
//   BATCH_TO_SPACE_ND  input, block, nchw, crops (indices, [spatial axes, 2])
//   GATHER             input, axis, indices, batch_dims (INT32)
//   GROUPED_CONV_2D    either of its lists, dilation_width, dilation_height (INT32s)
//   STRIDED_SLICE      its seven, ellipsis_mask, new_axis_mask (INT32s)
//   TOPK_V2            input, k, stable (BOOL: of equal values the lower index comes first, as in TFLite)
// and a tensor may have rank 0 (Shape{}), a bias may be omitted, a tensor of sizes or axes may be int64, and an INT32
// parameter, or the value of FILL or PAD_V2, may be a tensor of one element.
enum class OperationCode : int32_t {
  kAdd,
  kAveragePool2d,
  kConcatenation,
  kConv2d,
  kDepthwiseConv2d,
  kDepthToSpace,
  kDequantize,
  kEmbeddingLookup,
  kFloor,
  kFullyConnected,
  kHashtableLookup,
  kL2Normalization,
  kL2Pool2d,
  kLocalResponseNormalization,
  kLogistic,
  kLshProjection,
  kLstm,
  kMaxPool2d,
  kMul,
  kRelu,
  kRelu1,
  kRelu6,
  kReshape,
  kResizeBilinear,
  kRnn,
  kSoftmax,
  kSpaceToDepth,
  kSvdf,
  kTanh,
  kBatchToSpaceNd,
  kDiv,
  kMean,
  kPad,
  kSpaceToBatchNd,
  kSqueeze,
  kStridedSlice,
  kSub,
  kTranspose,
  kAbs,
  kArgmax,
  kArgmin,
  kAxisAlignedBboxTransform,
  kBidirectionalSequenceLstm,
  kBidirectionalSequenceRnn,
  kBoxWithNmsLimit,
  kCast,
  kChannelShuffle,
  kDetectionPostprocessing,
  kEqual,
  kExp,
  kExpandDims,
  kGather,
  kGenerateProposals,
  kGreater,
  kGreaterEqual,
  kGroupedConv2d,
  kHeatmapMaxKeypoint,
  kInstanceNormalization,
  kLess,
  kLessEqual,
  kLog,
  kLogicalAnd,
  kLogicalNot,
  kLogicalOr,
  kLogSoftmax,
  kMaximum,
  kMinimum,
  kNeg,
  kNotEqual,
  kPadV2,
  kPow,
  kPrelu,
  kQuantize,
  kQuantized16bitLstm,
  kRandomMultinomial,
  kReduceAll,
  kReduceAny,
  kReduceMax,
  kReduceMin,
  kReduceProd,
  kReduceSum,
  kRoiAlign,
  kRoiPooling,
  kRsqrt,
  kSelect,
  kSin,
  kSlice,
  kSplit,
  kSqrt,
  kTile,
  kTopkV2,
  kTransposeConv2d,
  kUnidirectionalSequenceLstm,
  kUnidirectionalSequenceRnn,
  kResizeNearestNeighbor,
  kQuantizedLstm,
  kIf,
  kWhile,
  kElu,
  kHardSwish,
  kFill,
  kRank,
  kBatchMatmul,
  kPack,
  kMirrorPad,
  kReverse,

  // These have one output unless said otherwise. "Indices" is an int32 or int64 tensor; an activation or a padding is
  // NNAPI's code.
  kAddN = kBeyondNnapi,  // one or more tensors of one shape
  kBroadcastTo,          // input, shape (indices)
  kCeil,                 // input
  // input [N, D, H, W, I], filter [D, H, W, I, O], bias (omittable), then INT32s: padding, stride_width, stride_height,
  // stride_depth, activation, dilation_width, dilation_height, dilation_depth
  kConv3d,
  kFloorDiv,     // a, b, which broadcast
  kFloorMod,     // a, b, which broadcast; the result has b's sign
  kGatherNd,     // input, indices
  kGelu,         // input, approximate (BOOL: use the tanh formula)
  kRange,        // start, limit, delta: tensors of one element, of the output's type
  kScatterNd,    // indices, updates, shape (indices), replaces (BOOL: else updates at the same index add up)
  kShape,        // input; the output is indices
  kTruncateDiv,  // a, b, activation: DIV as TFLite has it for integers, rounding toward zero where NNAPI's floors
  // box_encodings [batches, anchors, 4 or more], scores [batches, anchors, classes or 1 + classes], anchors, each
  // float32 or 8-bit; FLOAT32 scale_y, scale_x, scale_h, scale_w; BOOL use_regular_nms; INT32 max_detections,
  // max_classes_per_detection, detections_per_class; FLOAT32 score_threshold, iou_threshold; INT32 classes.
  // The outputs are float32: boxes, classes, scores, count.
  kTfliteDetectionPostprocess,
  // QUANTIZED_LSTM's 32 inputs, the first with a time axis, then BOOL time_major. The outputs are QUANTIZED_LSTM's too:
  // the last output state, the last cell state, every step's output. Inputs 26 to 29 count only with layer norm.
  kQuantizedSequenceLstm,
  kOpaque,              // an operator that nothing runs, named by Operation::name; it takes and gives any operands
  kAtan2,               // y, x, which broadcast
  kBitcast,             // input; its bytes are read as the output's type
  kBitwiseXor,          // a, b, which broadcast
  kCumsum,              // input, axis, exclusive (BOOL), reverse (BOOL)
  kDynamicUpdateSlice,  // input, update, start (indices, clamped so that the update fits)
  // boxes [count, 4], scores, max_boxes, iou_threshold, score_threshold, sigma (0 for hard suppression).
  // The outputs are the indices and the scores of max_boxes boxes, padded with zeros, and how many are real.
  kNonMaxSuppression,
  kRightShift,  // a, b, which broadcast; b is clamped to the bits that a has
  // input, segment_ids (indices, shaped as the input's leading axes; a negative one drops its slice), segments (INT32)
  kSegmentMax,
  kSegmentMin,
  kSegmentProd,
  kSegmentSum,
  kUnique,  // input [count]; the outputs are its distinct values in order, and each element's index among those
  kWhere,   // input; the output has the coordinates of each element that is not 0

  kOem = kFirstOem,
};

}  // namespace nnshim::nnapi
