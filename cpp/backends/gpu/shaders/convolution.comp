// Convolutions and matrix products. A task is a tile of PIXELS along a row by QUADS of output channels.
// Slot 1 is the input, and slot 2 the weights.
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : enable
#extension GL_EXT_spirv_intrinsics : enable
#include "epilogue.glsl"
#include "team.glsl"
#include "window.glsl"

PARAMETERS(ConvolutionInfo);
layout(push_constant) uniform SweepBlock { Sweep sweep; };
OPTION(0, kMotion);
OPTION(1, kWeights);

#include "products.glsl"

// The quads that hold the weights between four inputs and four outputs.
Block load_block(int tap, int input_quad, int output_quad) {
  const int first = tap + input_quad * sweep.weight_strides.y + output_quad * sweep.weight_strides.w;
  uvec4 words[4];
  if ((kWeights & kIsPacked) == 0) {
    const int left = (kWeights & kAlongOutputs) != 0 ? sweep.depth - 4 * input_quad : sweep.outputs - 4 * output_quad;
    UNROLLED(i, 4) {
      const uvec4 loaded = words2(first + min(i, left - 1) * sweep.weight_strides.x);
      words[i] = i < left || (kWeights & kAlongOutputs) == 0 ? loaded : uvec4(sweep.weight_zero_word);
    }
  } else if (BITS_OF(kFormat2) == 8) {
    const uvec4 block = wide2[first >> 2];
    UNROLLED(i, 4) words[i] = uvec4(block[i]);
  } else if (BITS_OF(kFormat2) == 16) {
    const uvec4 low = wide2[first >> 1], high = wide2[(first >> 1) + 1];
    words = uvec4[](low, low.zwzw, high, high.zwzw);
  } else {
    UNROLLED(i, 4) words[i] = wide2[first + i];
  }
  return block_of(words);
}

Sum sums[PIXELS * QUADS];
int input_sums[PIXELS];

// Adds one tap's products. `row` is the quad at which the input's row starts, and `x` the first pixel's place in it.
void add_tap(int row, bool row_is_inside, int x, int weights, int first_quad) {
  const int width = sweep.input_size.x, quads = sweep.depth_quads;
#ifdef RUN_QUADS
  for (int begin = team_member(); begin < quads; begin += RUN_QUADS * kTeamSize) {
    const int end = min(begin + RUN_QUADS * kTeamSize, quads);
    Run runs[PIXELS * QUADS];
    UNROLLED(i, PIXELS * QUADS) runs[i] = Run(0);
#else
#define runs sums
  {
    const int begin = team_member(), end = quads;
#endif
    [[dont_unroll]] for (int depth = begin; depth < end; depth += kTeamSize) {
      // Whichever are fewer, blocks or inputs, wait in registers for the others.
      Block block;
      if (QUADS == 1) block = load_block(weights, depth, first_quad);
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
        block = load_block(weights, depth, min(first_quad + q, sweep.last_quad));
        UNROLLED(p, PIXELS) multiply(runs[p * QUADS + q], inputs[p], block);
      }
    }
#ifdef RUN_QUADS
    UNROLLED(i, PIXELS * QUADS) sums[i] += Sum(runs[i]);
#endif
  }
}

// The first output pixel of a task. A transposed tile takes every stride-th pixel, as those meet the same taps.
ivec4 place_of(int task) {
  ivec4 at = position_of(task / own.span % own.tiles, ivec3(own.columns, own.window.output_size.yz));
  const int phases = kMotion == kTransposed ? own.window.stride.x : 1;
  at.x = at.x / phases * phases * PIXELS + at.x % phases;
  return at;
}

void add_window(ivec4 at, int first_quad) {
  const ivec3 size = sweep.input_size.xyz, taps = sweep.taps.xyz, step = sweep.input_step.xyz;
  const bool is_batched = (kWeights & kIsBatched) != 0;
  const int batch = is_batched ? broadcast_row(own.input_batches, at.w) : at.w;
  const int weights = is_batched ? broadcast_row(own.weight_batches, at.w) * own.batch_stride : 0;
  const int image = batch * size.z * size.y * size.x * sweep.pixel_quads + first_quad / own.group_quads * sweep.depth_quads;
  if (kMotion == kPointwise) {
    add_tap(image, true, at.x, weights, first_quad);
    return;
  }

  const ivec3 stride = own.window.stride.xyz, uncropped = at.xyz + own.window.pad_before.xyz;
  const ivec3 first_tap = kMotion == kTransposed ? uncropped % stride : ivec3(0);
  const ivec3 origin = kMotion == kTransposed ? uncropped / stride : at.xyz * stride - own.window.pad_before.xyz;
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

void main() {
  if (kTeamSize == 1 && team_is_spare()) return;
  const int task = team_task();
  const int first_quad = (task / (own.span * own.tiles) * own.span + task % own.span) * QUADS;
  UNROLLED(i, PIXELS * QUADS) sums[i] = Sum(0);
  UNROLLED(p, PIXELS) input_sums[p] = 0;
  const ivec4 at = place_of(task);
  const int first_pixel = pixel_at(at, own.window.output_size.xyz), pixels_left = own.window.output_size.x - at.x;
  add_window(at, first_quad);
#if ARITHMETIC == DOT
  const int weights_zero = sweep.weight_zero_point - (kFormat2 == kAsUint8 ? 128 : 0);
  UNROLLED(i, PIXELS * QUADS) sums[i] -= weights_zero * input_sums[i / QUADS];
#endif
#if PIXELS * QUADS == 1
  sums[0] = team_sum(sums[0]);
  if (team_is_spare() || team_member() != 0) return;
#endif

  // The sums take turns in sums[0], since indexing them in a loop would push them out of their registers.
  [[dont_unroll]] for (int i = 0; i < PIXELS * QUADS; ++i) {
    const int along = i / QUADS * sweep.tap_step.x, quad = first_quad + i % QUADS;
    if (along < pixels_left && quad <= sweep.last_quad) {
#if ARITHMETIC == DOT
      sums[0] += table_ints(quad * kChannelEntries + kZeroPointEntry);
#endif
      finish(first_pixel + along, quad, scale_and_bias(quad, vec4(sums[0])));
    }
    UNROLLED(next, PIXELS * QUADS - 1) sums[next] = sums[next + 1];
  }
}
