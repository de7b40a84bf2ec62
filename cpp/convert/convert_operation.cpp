#include "convert/families.h"
#include "convert/operands.h"
#include "nnapi/validation.h"

namespace nnshim {

void convert_operation(OperationReader& op) {
  using Op = nnapi::OperationCode;
  using Function = ActivationFunction;
  using Unary = UnaryOperation;
  using Binary = BinaryOperation;
  using Relation = ComparisonOperation;

  if (op.is_nnapi()) {
    enforce(op.model().operands(), op.operation(), nnapi::Dialect::kNnapi, nnapi::Phase::kCompiling);
  }
  switch (op.code()) {
    case Op::kAdd: return convert_arithmetic(op, Binary::kAdd);
    case Op::kSub: return convert_arithmetic(op, Binary::kSub);
    case Op::kMul: return convert_arithmetic(op, Binary::kMul);
    case Op::kTruncateDiv: return convert_arithmetic(op, Binary::kDiv);
    case Op::kDiv: return convert_div(op);
    case Op::kFloorDiv: return convert_floor_div(op);
    case Op::kFloorMod: return convert_floor_mod(op);
    case Op::kMaximum: return convert_map(op, ElementwiseBinary{Binary::kMaximum});
    case Op::kMinimum: return convert_map(op, ElementwiseBinary{Binary::kMinimum});
    case Op::kPow: return convert_pow(op);
    case Op::kAtan2: return convert_map(op, ExtendedBinary{ExtendedOperation::kAtan2});
    case Op::kBitwiseXor: return convert_map(op, ExtendedBinary{ExtendedOperation::kXor});
    case Op::kRightShift: return convert_map(op, ExtendedBinary{ExtendedOperation::kRightShift});
    case Op::kAddN: return convert_add_n(op);

    case Op::kEqual: return convert_map(op, Comparison{Relation::kEqual});
    case Op::kNotEqual: return convert_map(op, Comparison{Relation::kNotEqual});
    case Op::kGreater: return convert_map(op, Comparison{Relation::kGreater});
    case Op::kGreaterEqual: return convert_map(op, Comparison{Relation::kGreaterOrEqual});
    case Op::kLess: return convert_map(op, Comparison{Relation::kLess});
    case Op::kLessEqual: return convert_map(op, Comparison{Relation::kLessOrEqual});
    case Op::kLogicalAnd: return convert_map(op, LogicalBinary{LogicalOperation::kAnd});
    case Op::kLogicalOr: return convert_map(op, LogicalBinary{LogicalOperation::kOr});
    case Op::kLogicalNot: return convert_map(op, ElementwiseUnary{Unary::kLogicalNot});
    case Op::kSelect: return convert_map(op, Select{});

    case Op::kRelu: return convert_map(op, kRelu);
    case Op::kRelu1: return convert_map(op, kRelu1);
    case Op::kRelu6: return convert_map(op, kRelu6);
    case Op::kLogistic: return convert_map(op, Activation{Function::kSigmoid});
    case Op::kTanh: return convert_map(op, Activation{Function::kTanh, 1, 1});
    case Op::kHardSwish: return convert_map(op, Activation{Function::kHardSwish});
    case Op::kPrelu: return convert_map(op, Prelu{});
    case Op::kElu: return convert_elu(op);
    case Op::kGelu: return convert_gelu(op);

    case Op::kAbs: return convert_map(op, ElementwiseUnary{Unary::kAbs});
    case Op::kCeil: return convert_map(op, ElementwiseUnary{Unary::kCeil});
    case Op::kExp: return convert_map(op, ElementwiseUnary{Unary::kExp});
    case Op::kLog: return convert_map(op, ElementwiseUnary{Unary::kLog});
    case Op::kNeg: return convert_map(op, ElementwiseUnary{Unary::kNeg});
    case Op::kRsqrt: return convert_map(op, ElementwiseUnary{Unary::kRsqrt});
    case Op::kSin: return convert_map(op, ElementwiseUnary{Unary::kSin});
    case Op::kSqrt: return convert_map(op, ElementwiseUnary{Unary::kSqrt});
    case Op::kFloor: return convert_map(op, Floor{});
    case Op::kQuantize: return convert_map(op, Quantize{});
    case Op::kDequantize: return convert_map(op, Dequantize{});
    case Op::kCast: return convert_cast(op);
    case Op::kBitcast: return convert_bitcast(op);

    case Op::kConv2d: return convert_conv(op);
    case Op::kDepthwiseConv2d: return convert_depthwise_conv(op);
    case Op::kGroupedConv2d: return convert_grouped_conv(op);
    case Op::kTransposeConv2d: return convert_transpose_conv(op);
    case Op::kConv3d: return convert_conv_3d(op);
    case Op::kFullyConnected: return convert_fully_connected(op);
    case Op::kBatchMatmul: return convert_batch_matmul(op);

    case Op::kAveragePool2d: return convert_pool(op, PoolKind::kAverage);
    case Op::kMaxPool2d: return convert_pool(op, PoolKind::kMax);
    case Op::kL2Pool2d: return convert_pool(op, PoolKind::kL2);
    case Op::kResizeBilinear: return convert_resize(op, ResizeMethod::kBilinear);
    case Op::kResizeNearestNeighbor: return convert_resize(op, ResizeMethod::kNearest);

    case Op::kMean: return convert_reduce(op, ReduceOperation::kMean);
    case Op::kReduceSum: return convert_reduce(op, ReduceOperation::kSum);
    case Op::kReduceProd: return convert_reduce(op, ReduceOperation::kProd);
    case Op::kReduceAny:
    case Op::kReduceMax: return convert_reduce(op, ReduceOperation::kMax);
    case Op::kReduceAll:
    case Op::kReduceMin: return convert_reduce(op, ReduceOperation::kMin);
    case Op::kCumsum: return convert_cumsum(op);
    case Op::kArgmax: return convert_arg_extreme(op, Extreme::kMax);
    case Op::kArgmin: return convert_arg_extreme(op, Extreme::kMin);
    case Op::kTopkV2: return convert_top_k(op);
    case Op::kSoftmax:
    case Op::kLogSoftmax: return convert_softmax(op);
    case Op::kL2Normalization: return convert_l2_normalization(op);
    case Op::kLocalResponseNormalization: return convert_local_response_normalization(op);
    case Op::kInstanceNormalization: return convert_instance_normalization(op);

    case Op::kReshape: return convert_reshape(op);
    case Op::kSqueeze: return convert_squeeze(op);
    case Op::kExpandDims: return convert_expand_dims(op);
    case Op::kTranspose: return convert_transpose(op);
    case Op::kReverse: return convert_reverse(op);
    case Op::kTile: return convert_tile(op);
    case Op::kConcatenation: return convert_concatenation(op);
    case Op::kPack: return convert_pack(op);
    case Op::kSplit: return convert_split(op);
    case Op::kSlice: return convert_slice(op);
    case Op::kStridedSlice: return convert_strided_slice(op);
    case Op::kPad:
    case Op::kPadV2:
    case Op::kMirrorPad: return convert_pad(op);
    case Op::kDynamicUpdateSlice: return convert_dynamic_update_slice(op);
    case Op::kDepthToSpace:
    case Op::kSpaceToDepth: return convert_depth_blocks(op);
    case Op::kSpaceToBatchNd: return convert_space_to_batch(op);
    case Op::kBatchToSpaceNd: return convert_batch_to_space(op);
    case Op::kChannelShuffle: return convert_channel_shuffle(op);

    case Op::kGather: return convert_gather(op);
    case Op::kGatherNd: return convert_gather_nd(op);
    case Op::kScatterNd: return convert_scatter_nd(op);
    case Op::kEmbeddingLookup: return convert_embedding_lookup(op);
    case Op::kBroadcastTo: return convert_broadcast_to(op);
    case Op::kFill: return convert_fill(op);
    case Op::kRange: return convert_range(op);
    case Op::kSegmentMax: return convert_segment_reduce(op, ReduceOperation::kMax);
    case Op::kSegmentMin: return convert_segment_reduce(op, ReduceOperation::kMin);
    case Op::kSegmentProd: return convert_segment_reduce(op, ReduceOperation::kProd);
    case Op::kSegmentSum: return convert_segment_reduce(op, ReduceOperation::kSum);
    case Op::kWhere: return convert_where(op);
    case Op::kUnique: return convert_unique(op);
    case Op::kRank: return convert_rank(op);
    case Op::kShape: return convert_shape(op);

    case Op::kRnn: return convert_rnn(op);
    case Op::kUnidirectionalSequenceRnn: return convert_sequence_rnn(op);
    case Op::kBidirectionalSequenceRnn: return convert_bidirectional_rnn(op);
    case Op::kSvdf: return convert_svdf(op);
    case Op::kLstm: return convert_lstm(op);
    case Op::kUnidirectionalSequenceLstm: return convert_sequence_lstm(op);
    case Op::kBidirectionalSequenceLstm: return convert_bidirectional_lstm(op);
    case Op::kQuantizedLstm:
    case Op::kQuantizedSequenceLstm: return convert_quantized_lstm(op);
    case Op::kQuantized16bitLstm: return convert_quantized_16bit_lstm(op);

    case Op::kAxisAlignedBboxTransform: return convert_bbox_transform(op);
    case Op::kBoxWithNmsLimit: return convert_box_with_nms_limit(op);
    case Op::kGenerateProposals: return convert_generate_proposals(op);
    case Op::kNonMaxSuppression: return convert_non_max_suppression(op);
    case Op::kHeatmapMaxKeypoint: return convert_heatmap_max_keypoint(op);
    case Op::kRoiAlign:
    case Op::kRoiPooling: return convert_roi(op);
    case Op::kDetectionPostprocessing: return convert_detection_postprocessing(op);
    case Op::kTfliteDetectionPostprocess: return convert_tflite_detection_postprocess(op);

    case Op::kLshProjection: return convert_lsh_projection(op);
    case Op::kRandomMultinomial: return convert_random_multinomial(op);
    case Op::kHashtableLookup: return convert_hashtable_lookup(op);

    case Op::kIf:
    case Op::kWhile:
    case Op::kOpaque:
    case Op::kOem: break;
  }
  fail(ErrorKind::kUnsupported, "nnshim has no layers for this operation");
}

}  // namespace nnshim
