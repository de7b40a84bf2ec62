// What the host tells the shaders. This file is both C++ and GLSL, and its structs are laid out alike in the two.
//
// A tensor is rows of `width` elements, each padded with real zeros to whole quads of four. A shader writes the tensor
// in slot 0 and reads those in slots 1 to 3, since Android promises only four storage buffers.
#ifndef NNSHIM_GPU_INTERFACE_H
#define NNSHIM_GPU_INTERFACE_H

#ifdef __cplusplus
#include <array>
#include <cstdint>

#define BLOCK struct alignas(16)

namespace nnshim::gpu {

struct alignas(16) ivec4 : std::array<int32_t, 4> {};  // NOLINT(readability-identifier-naming)
struct alignas(16) vec4 : std::array<float, 4> {};     // NOLINT(readability-identifier-naming)
#else
#define BLOCK struct
#endif

const int kSlots = 4;
const int kSpareSlot = 4;  // where the device has a fifth
const int kCommonBinding = 5;
const int kOwnBinding = 6;
const int kTableBinding = 7;
const int kMostPushedBytes = 128;  // that every device allows

// Specialization constants. A pipeline is compiled for each set of them, so no shape is among them.
const int kGroupSizeId = 0;
const int kTeamSizeId = 1;
const int kFormatIds = 2;   // one for each slot, and the spare
const int kOperandIds = 7;  // one for each slot
const int kOptionIds = 11;  // four, whose meaning is the shader's own
const int kStepIds = 15;
const int kMaxSteps = 12;
const int kConstantCount = kStepIds + kMaxSteps;

// How elements are stored.
const int kAsFloat32 = 0;
const int kAsInt32 = 1;
const int kAsFloat16 = 2;
const int kAsRelaxed = 3;  // float16 in place of float32: a finite number stays finite
const int kAsUint16 = 4;
const int kAsInt16 = 5;
const int kAsUint8 = 6;
const int kAsInt8 = 7;
const int kAsBool = 8;

BLOCK TensorInfo {
  int width;
  int quads;  // in a row
  int zero_point;
  int zero_word;  // 32 bits of real zeros
  float scale;
  float inverse_scale;
};

// Finds an operand's row from the result's, as the sum of (row / x % y) * z over the terms.
const int kMaxTerms = 3;
BLOCK Broadcast {
  ivec4 terms[kMaxTerms];
  int count;
};

// How the epilogue reads a slot, as flags.
const int kIsOperand = 1;
const int kBroadcastsRows = 2;
const int kBroadcastsLanes = 4;
const int kIsNarrower = 8;  // zeros follow its last quad

// An epilogue's register 0 holds the shader's own result, the next three the slots, and the rest one step's result
// each. A step is operation | a << 8 | b << 12 | c << 16 | rounding, where a, b and c are registers.
const int kRoundsToSteps = 1 << 20;
const int kRoundsToHalf = 1 << 21;

// Operations. p and q are the step's arguments.
const int kOpConstant = 1;  // p
const int kOpChannels = 2;  // the table's entry p + quad
const int kOpCopy = 3;
const int kOpClamp = 4;   // to [p, q]
const int kOpLinear = 5;  // p * a + q
const int kOpAbs = 6;
const int kOpFloor = 7;
const int kOpCeil = 8;
const int kOpTruncate = 9;
const int kOpSqrt = 10;
const int kOpRsqrt = 11;
const int kOpExp = 12;
const int kOpLog = 13;
const int kOpSigmoid = 14;
const int kOpTanh = 15;  // p * tanh(q * a)
const int kOpSoftRelu = 16;
const int kOpElu = 17;  // scaled by p
const int kOpHardSwish = 18;
const int kOpGelu = 19;
const int kOpAdd = 20;
const int kOpSub = 21;
const int kOpMul = 22;
const int kOpDiv = 23;
const int kOpMax = 24;
const int kOpMin = 25;
const int kOpPrelu = 26;
const int kOpEqual = 27;
const int kOpNotEqual = 28;
const int kOpLess = 29;
const int kOpLessOrEqual = 30;
const int kOpSelect = 31;

// What every shader gets.
BLOCK Common {
  TensorInfo tensors[kSpareSlot + 1];
  Broadcast broadcasts[kSlots];
  vec4 arguments[kMaxSteps];
  vec4 roundings[kMaxSteps];  // scale, its inverse, and the lowest and highest number of steps from zero
  int tasks;
};

// Along x, y and z.
BLOCK WindowInfo {
  ivec4 input_size;
  ivec4 output_size;
  ivec4 taps;
  ivec4 stride;
  ivec4 dilation;
  ivec4 pad_before;
  ivec4 pad_after;
};

// A linear layer's table has these entries for each quad of outputs.
const int kScaleEntry = 0;
const int kBiasEntry = 1;
const int kZeroPointEntry = 2;  // what the input's zero point adds to a sum of stored values, negated
const int kChannelEntries = 3;

// How a convolution's window moves.
const int kPointwise = 0;
const int kOverImage = 1;
const int kOverVolume = 2;
const int kTransposed = 3;

// A convolution reads its weights in blocks of four quads. These flags say how.
const int kAlongOutputs = 1;  // a quad holds four outputs, rather than four inputs
const int kIsPacked = 2;      // see pack_weights()
const int kIsBatched = 4;     // each batch has weights of its own
const int kHasZeroPoint = 8;
const int kIsGrouped = 16;

// All that a convolution's loops read.
BLOCK Sweep {
  ivec4 input_size;
  ivec4 taps;
  ivec4 tap_step;    // from one tap that an invocation takes to the next; w is the same for input quads
  ivec4 input_step;  // the same, in the input
  // In quads: to the next of a block, and to the next block of inputs, tap and block of outputs. If they are packed, in
  // 16 bytes: z to the next tap, and w to the next panel.
  ivec4 weight_strides;
  int span;        // neighbouring tasks that share their pixels
  int pixel_step;  // in the input, between a tile's pixels
  int pixel_quads;
  int depth;  // input channels in a group
  int depth_quads;
  int outputs;
  int last_quad;
  int input_zero_point;
  int input_zero_word;
  int weight_zero_point;
  int weight_zero_word;
};

BLOCK ConvolutionInfo {
  WindowInfo window;
  Broadcast input_batches;
  Broadcast weight_batches;
  ivec4 team_bits;  // as powers of two: the members along x, y and the input quads, and the tasks in a group
  int batch_stride;
  int group_quads;  // output quads in a group
  int columns;      // tiles across an output row
  int tiles;        // in all the output's pixels
  int tasks;        // the dispatch counts each member of a team as one, so that one pipeline serves teams of any size
};

BLOCK GroupedInfo {
  WindowInfo window;
  ivec4 weight_strides;  // in elements: to the next input, tap and output
  int depth;
  int group_outputs;
};

const int kMostDepthwisePixels = 4;
const int kWidestSlidingWindow = 5;
const int kLongestSlidingStride = 2;

// The table has two entries for each head: the quads at which its matrices start, by slot; and its mask's first
// element.
BLOCK AttentionInfo {
  ivec4 strides;  // by slot, in quads: to a matrix's next row or, if it is transposed, its next column
  int queries;
  int head_tasks;
  int keys;
  int depth_quads;
  int mask_stride;  // in elements
  float scale;
};

// What is made of a line of elements, or of those under a window.
const int kFoldSum = 0;
const int kFoldProduct = 1;
const int kFoldMax = 2;
const int kFoldMin = 3;
const int kFoldArgMax = 4;  // of the elements times `factor`
const int kFoldL2 = 5;

const int kNormSoftmax = 0;
const int kNormLogSoftmax = 1;
const int kNormL2 = 2;
const int kNormStandard = 3;
const int kNormRms = 4;

// The input as [outer, quads, inner]. Along a row, the four lanes belong to one line; across rows, to four.
BLOCK LinesInfo {
  int quads;
  int inner;
  int width;       // of the input's rows
  float elements;  // in a line
  float factor;
  float epsilon;
};

// A result's index is split into a digit for each axis, innermost first. An axis is: its size; the source's stride; the
// padding before the source; the source's length.
const int kMaxAxes = 8;
BLOCK MoveInfo {
  ivec4 axes[kMaxAxes];
  int axis_count;
  int first;
  int listed_axis;  // whose digits index the table, or -1
  int mirror;       // 0 to pad with `filler`, 1 to reflect about the edge, 2 to repeat the edge too
  int filler;
};

// The result as [outer, period quads]. Of each period, `quads` from `first_quad` on are written.
BLOCK ConcatInfo {
  ivec4 bounds;  // slot s gives the elements from bounds[s - 1] up to bounds[s]
  int period;
  int first_quad;
  int quads;
};

#ifdef __cplusplus
}  // namespace nnshim::gpu
#endif

#undef BLOCK
#endif
