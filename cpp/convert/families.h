// The functions that convert operations. Each reads its operands in order, adds layers, and knows no backend.
#pragma once

#include "convert/operation_reader.h"

namespace nnshim {

// elementwise.cpp
void convert_map(OperationReader& op, Layer layer);  // of every input, broadcast
void convert_arithmetic(OperationReader& op, BinaryOperation operation);
void convert_div(OperationReader& op);
void convert_floor_div(OperationReader& op);
void convert_floor_mod(OperationReader& op);
void convert_pow(OperationReader& op);
void convert_cast(OperationReader& op);
void convert_bitcast(OperationReader& op);
void convert_add_n(OperationReader& op);
void convert_elu(OperationReader& op);
void convert_gelu(OperationReader& op);

// linear.cpp
void convert_conv(OperationReader& op);
void convert_depthwise_conv(OperationReader& op);
void convert_grouped_conv(OperationReader& op);
void convert_transpose_conv(OperationReader& op);
void convert_conv_3d(OperationReader& op);
void convert_fully_connected(OperationReader& op);
void convert_batch_matmul(OperationReader& op);

// image.cpp
void convert_pool(OperationReader& op, PoolKind kind);
void convert_resize(OperationReader& op, ResizeMethod method);

// reduction.cpp
void convert_reduce(OperationReader& op, ReduceOperation operation);
void convert_cumsum(OperationReader& op);
void convert_arg_extreme(OperationReader& op, Extreme extreme);
void convert_top_k(OperationReader& op);
void convert_softmax(OperationReader& op);
void convert_l2_normalization(OperationReader& op);
void convert_local_response_normalization(OperationReader& op);
void convert_instance_normalization(OperationReader& op);

// movement.cpp
void convert_reshape(OperationReader& op);
void convert_squeeze(OperationReader& op);
void convert_expand_dims(OperationReader& op);
void convert_transpose(OperationReader& op);
void convert_reverse(OperationReader& op);
void convert_tile(OperationReader& op);
void convert_concatenation(OperationReader& op);
void convert_pack(OperationReader& op);
void convert_split(OperationReader& op);
void convert_slice(OperationReader& op);
void convert_strided_slice(OperationReader& op);
void convert_pad(OperationReader& op);
void convert_dynamic_update_slice(OperationReader& op);
void convert_depth_blocks(OperationReader& op);
void convert_space_to_batch(OperationReader& op);
void convert_batch_to_space(OperationReader& op);
void convert_channel_shuffle(OperationReader& op);

// indexing.cpp
void convert_gather(OperationReader& op);
void convert_gather_nd(OperationReader& op);
void convert_scatter_nd(OperationReader& op);
void convert_embedding_lookup(OperationReader& op);
void convert_broadcast_to(OperationReader& op);
void convert_fill(OperationReader& op);
void convert_range(OperationReader& op);
void convert_segment_reduce(OperationReader& op, ReduceOperation operation);
void convert_where(OperationReader& op);
void convert_unique(OperationReader& op);
void convert_rank(OperationReader& op);
void convert_shape(OperationReader& op);

// recurrent.cpp
void convert_rnn(OperationReader& op);
void convert_sequence_rnn(OperationReader& op);
void convert_bidirectional_rnn(OperationReader& op);
void convert_svdf(OperationReader& op);
void convert_lstm(OperationReader& op);
void convert_sequence_lstm(OperationReader& op);
void convert_bidirectional_lstm(OperationReader& op);
void convert_quantized_lstm(OperationReader& op);
void convert_quantized_16bit_lstm(OperationReader& op);

// detection.cpp
void convert_bbox_transform(OperationReader& op);
void convert_box_with_nms_limit(OperationReader& op);
void convert_generate_proposals(OperationReader& op);
void convert_non_max_suppression(OperationReader& op);
void convert_heatmap_max_keypoint(OperationReader& op);
void convert_roi(OperationReader& op);
void convert_detection_postprocessing(OperationReader& op);
void convert_tflite_detection_postprocess(OperationReader& op);

// sampling.cpp
void convert_lsh_projection(OperationReader& op);
void convert_random_multinomial(OperationReader& op);
void convert_hashtable_lookup(OperationReader& op);

}  // namespace nnshim
