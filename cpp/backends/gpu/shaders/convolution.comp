// Convolutions and matrix products. A task is a tile of PIXELS along a row by QUADS of output channels, and a team may
// share out its taps and input channels. Slot 1 is the input, and slot 2 the weights.
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : enable
#extension GL_EXT_spirv_intrinsics : enable
#include "epilogue.glsl"
#include "window.glsl"

PARAMETERS(ConvolutionInfo);
PUSHED(Sweep, sweep);
OPTION(0, kMotion);
OPTION(1, kWeights);
OPTION(2, kPanel);  // the output quads whose packed weights are interleaved
OPTION(3, kIsShared);

#include "products.glsl"

const int kSums = PIXELS * QUADS;
const bool kHasTeams = kIsShared != 0;

// The quads that hold the weights between four inputs and four outputs.
Block load_block(int tap, int input_quad, int output_quad) {
  uvec4 words[4];
  if ((kWeights & kIsPacked) == 0) {
    const int first = tap + input_quad * sweep.weight_strides.y + output_quad * sweep.weight_strides.w;
    const int left = (kWeights & kAlongOutputs) != 0 ? sweep.depth - 4 * input_quad : sweep.outputs - 4 * output_quad;
    UNROLLED(i, 4) {
      const uvec4 loaded = words2(first + min(i, left - 1) * sweep.weight_strides.x);
      words[i] = i < left || (kWeights & kAlongOutputs) == 0 ? loaded : uvec4(sweep.weight_zero_word);
    }
    return block_of(words);
  }
  const int panel = output_quad / kPanel * sweep.weight_strides.w + (output_quad & (kPanel - 1));
  const int first = panel + tap + input_quad * (BITS_OF(kFormat2) / 8 * kPanel);
  if (BITS_OF(kFormat2) == 8) {
    const uvec4 block = wide2[first];
    UNROLLED(i, 4) words[i] = uvec4(block[i]);
  } else if (BITS_OF(kFormat2) == 16) {
    const uvec4 low = wide2[first], high = wide2[first + kPanel];
    words = uvec4[](low, low.zwzw, high, high.zwzw);
  } else {
    UNROLLED(i, 4) words[i] = wide2[first + i * kPanel];
  }
  return block_of(words);
}

// A group's invocations are its tasks for the first member of each team, then for the second, and so on.
int group_tasks() { return kHasTeams ? 1 << own.team_bits.w : int(gl_WorkGroupSize.x); }
int member() { return kHasTeams ? int(gl_LocalInvocationID.x) >> own.team_bits.w : 0; }
int task_in_group() { return int(gl_LocalInvocationID.x) & (group_tasks() - 1); }

// Along x, y and the input quads.
ivec3 member_place() {
  const ivec3 bits = own.team_bits.xyz;
  return (ivec3(member()) >> ivec3(bits.z, bits.z + bits.x, 0)) & ((ivec3(1) << bits) - 1);
}

// A task's quads lie a span apart, so that neighbouring invocations read and write neighbouring ones.
int quad_of(int first_quad, int q) { return first_quad + q * sweep.span; }

Sum sums[kSums];
int input_sums[PIXELS];
#ifdef RUN_QUADS
Run runs[kSums];
#else
#define runs sums
#endif

// `row` is the quad at which the input's row starts, and `x` the first pixel's place in it.
void add_quad(int row, bool row_is_inside, int x, int weights, int first_quad, int depth) {
  const int width = sweep.input_size.x;
  // Whichever are fewer, blocks or inputs, wait in registers for the others.
  Block block;
  if (QUADS == 1) block = load_block(weights, depth, min(first_quad, sweep.last_quad));
  Input inputs[PIXELS];
  UNROLLED(p, PIXELS) {
    const int at = x + p * sweep.pixel_step;
    const uvec4 words = words1(row + min(max(at, 0), width - 1) * sweep.pixel_quads + depth);
    const bool is_inside = kMotion == kPointwise || (row_is_inside && is_within(at, width));
    inputs[p] = input_of(is_inside ? words : uvec4(kFormat1 >= kAsUint8 ? sweep.input_zero_word : 0));
#if ARITHMETIC == DOT
    if ((kWeights & kHasZeroPoint) != 0) input_sums[p] += packed_dot(inputs[p], 0x01010101, 0);
#endif
    if (QUADS == 1) multiply(runs[p], inputs[p], block);
  }
  UNROLLED(q, QUADS == 1 ? 0 : QUADS) {
    block = load_block(weights, depth, min(quad_of(first_quad, q), sweep.last_quad));
    UNROLLED(p, PIXELS) multiply(runs[p * QUADS + q], inputs[p], block);
  }
}

void add_tap(int row, bool row_is_inside, int x, int weights, int first_quad) {
  const int quads = sweep.depth_quads, step = kHasTeams ? sweep.tap_step.w : 1;
#ifdef RUN_QUADS
  for (int begin = member_place().z; begin < quads; begin += RUN_QUADS * step) {
    const int end = min(begin + RUN_QUADS * step, quads);
    UNROLLED(i, kSums) runs[i] = Run(0);
#else
  {
    const int begin = member_place().z, end = quads;
#endif
    [[dont_unroll]] for (int depth = begin; depth < end; depth += step) {
      add_quad(row, row_is_inside, x, weights, first_quad, depth);
    }
#ifdef RUN_QUADS
    UNROLLED(i, kSums) sums[i] += Sum(runs[i]);
#endif
  }
}

// A transposed tile takes every stride-th pixel, as those meet the same taps.
int pixel_spacing() { return kMotion == kTransposed ? own.window.stride.x : 1; }

// The first output pixel of a tile.
ivec4 place_of(int tile) {
  if (kMotion == kPointwise && (kWeights & kIsBatched) == 0) return ivec4(tile * PIXELS, 0, 0, 0);
  const int planes = kMotion == kOverVolume ? own.window.output_size.z : 1;
  ivec4 at = position_of(tile, ivec3(own.columns, own.window.output_size.y, planes));
  at.x = at.x / pixel_spacing() * pixel_spacing() * PIXELS + at.x % pixel_spacing();
  return at;
}

void add_window(ivec4 at, int first_quad) {
  const ivec3 size = sweep.input_size.xyz, taps = sweep.taps.xyz, step = sweep.input_step.xyz;
  const bool is_batched = (kWeights & kIsBatched) != 0;
  const int batch = is_batched ? broadcast_row(own.input_batches, at.w) : at.w;
  const int weights = is_batched ? broadcast_row(own.weight_batches, at.w) * own.batch_stride : 0;
  const int group = (kWeights & kIsGrouped) != 0 ? min(first_quad, sweep.last_quad) / own.group_quads : 0;
  const int image = batch * size.z * size.y * size.x * sweep.pixel_quads + group * sweep.depth_quads;
  if (kMotion == kPointwise) {
    add_tap(image, true, at.x, weights, first_quad);
    return;
  }

  const ivec3 stride = own.window.stride.xyz, uncropped = at.xyz + own.window.pad_before.xyz;
  const ivec3 skipped = ivec3(member_place().xy, 0);
  const ivec3 first_tap = kMotion == kTransposed ? uncropped % stride + skipped * stride : skipped;
  const ivec3 corner = kMotion == kTransposed ? uncropped / stride : at.xyz * stride - own.window.pad_before.xyz;
  const ivec3 origin = corner + skipped * (kMotion == kTransposed ? ivec3(-1) : own.window.dilation.xyz);
  for (int k = 0; k < (kMotion == kOverVolume ? taps.z : 1); ++k) {
    const int z = kMotion == kOverVolume ? origin.z + k * step.z : 0;
    for (int j = first_tap.y, y = origin.y; j < taps.y; j += sweep.tap_step.y, y += step.y) {
      const bool is_inside = is_within(y, size.y) && is_within(z, size.z);
      const int row = image + (is_inside ? z * size.y + y : 0) * size.x * sweep.pixel_quads;
      for (int i = first_tap.x, x = origin.x; i < taps.x; i += sweep.tap_step.x, x += step.x) {
        add_tap(row, is_inside, x, ((k * taps.y + j) * taps.x + i) * sweep.weight_strides.z, first_quad);
      }
    }
  }
}

shared Sum shares[kHasTeams ? kSums * gl_WorkGroupSize.x : 1];

// Of the task's sum `i`, over all the team.
Sum team_total(int i) {
  const int first = i * int(gl_WorkGroupSize.x), end = first + int(gl_WorkGroupSize.x);
  Sum total = Sum(0);
  for (int at = first + task_in_group(); at < end; at += 2 * group_tasks()) {
    total += shares[at] + shares[at + group_tasks()];
  }
  return total;
}

void main() {
  const int wanted = group_index() * group_tasks() + task_in_group();
  if (!kHasTeams && wanted >= own.tasks) return;
  // Invocations past the last task repeat it, since all must reach the barrier.
  const int task = min(wanted, own.tasks - 1);
  const int run = task / sweep.span, strip = run / own.tiles;
  const int first_quad = strip * sweep.span * QUADS + task - run * sweep.span;
  UNROLLED(i, kSums) sums[i] = Sum(0);
  UNROLLED(p, PIXELS) input_sums[p] = 0;
  const ivec4 at = place_of(run - strip * own.tiles);
  const int first_pixel = pixel_at(at, own.window.output_size.xyz), pixels_left = own.window.output_size.x - at.x;
  add_window(at, first_quad);
#if ARITHMETIC == DOT
  const int weights_zero = sweep.weight_zero_point - (kFormat2 == kAsUint8 ? 128 : 0);
  UNROLLED(i, kSums) sums[i] -= weights_zero * input_sums[i / QUADS];
#endif
  if (kHasTeams) {
    UNROLLED(i, kSums) shares[i * gl_WorkGroupSize.x + gl_LocalInvocationID.x] = sums[i];
    barrier();
    if (wanted >= own.tasks) return;
  }

  // Alone, the sums take turns in sums[0], since indexing them in a loop would push them out of their registers.
  [[dont_unroll]] for (int i = member(); i < kSums; i += int(gl_WorkGroupSize.x) / group_tasks()) {
    const int along = i / QUADS * pixel_spacing(), quad = quad_of(first_quad, i % QUADS);
    if (along < pixels_left && quad <= sweep.last_quad) {
      Sum sum = kHasTeams ? team_total(i) : sums[0];
#if ARITHMETIC == DOT
      sum += table_ints(quad * kChannelEntries + kZeroPointEntry);
#endif
      finish(first_pixel + along, quad, scale_and_bias(quad, vec4(sum)));
    }
    UNROLLED(next, kSums - 1) sums[next] = sums[next + 1];
  }
}
