// Reads and writes tensors of any format with 32-bit words alone, so no device needs 8-bit or 16-bit storage.
#extension GL_EXT_control_flow_attributes : require

#include "interface.h"

layout(local_size_x_id = kGroupSizeId) in;
layout(constant_id = kFormatIds + 0) const int kFormat0 = 0;
layout(constant_id = kFormatIds + 1) const int kFormat1 = 0;
layout(constant_id = kFormatIds + 2) const int kFormat2 = 0;
layout(constant_id = kFormatIds + 3) const int kFormat3 = 0;

layout(binding = kCommonBinding) uniform CommonBlock { Common given; };
layout(binding = kTableBinding) uniform usamplerBuffer table;

#define OPTION(index, name) layout(constant_id = kOptionIds + index) const int name = 1
#define PARAMETERS(type) layout(binding = kOwnBinding) uniform OwnBlock { type own; }
// For what long loops read: unlike a uniform buffer's numbers, push constants take no registers.
#define PUSHED(type, name) layout(push_constant) uniform PushedBlock { type name; }
#define UNROLLED(i, count) [[unroll]] for (int i = 0; i < (count); ++i)

#define INFINITY uintBitsToFloat(0x7F800000u)
const ivec4 kLanes = ivec4(0, 1, 2, 3);

int group_index() { return int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x); }
int invocation() { return group_index() * int(gl_WorkGroupSize.x) + int(gl_LocalInvocationID.x); }

ivec4 table_ints(int entry) { return ivec4(texelFetch(table, entry)); }
vec4 table_floats(int entry) { return uintBitsToFloat(texelFetch(table, entry)); }

int broadcast_row(Broadcast how, int row) {
  int found = 0;
  UNROLLED(i, kMaxTerms) {
    if (i < how.count) found += row / how.terms[i].x % how.terms[i].y * how.terms[i].z;
  }
  return found;
}

// A quad is "words" as it lies in memory, and "lanes" with each element's bits in a word of its own.
#define BITS_OF(format) ((format) >= kAsUint8 ? 8 : (format) >= kAsFloat16 ? 16 : 32)

uvec4 lanes_of(int format, uvec4 words) {
  if (BITS_OF(format) == 8) return (words.xxxx >> uvec4(0, 8, 16, 24)) & 0xFFu;
  if (BITS_OF(format) == 16) return (words.xxyy >> uvec4(0, 16, 0, 16)) & 0xFFFFu;
  return words;
}

// The stored whole numbers.
ivec4 integers_of(int format, uvec4 words) {
  if (format == kAsInt8) return ivec4(words.xxxx << uvec4(24, 16, 8, 0)) >> 24;
  if (format == kAsInt16) return ivec4(words.xxyy << uvec4(16, 0, 16, 0)) >> 16;
  return ivec4(lanes_of(format, words));
}

// The real numbers, but for the scale.
vec4 unscaled_of(int format, uvec4 words, int zero_point) {
  if (format == kAsFloat32) return uintBitsToFloat(words);
  if (format == kAsFloat16 || format == kAsRelaxed) return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
  if (format == kAsBool) return vec4(notEqual(lanes_of(format, words), uvec4(0)));
  return vec4(integers_of(format, words) - zero_point);
}

uvec4 words_of(int format, uvec4 lanes) {
  if (BITS_OF(format) == 8) return uvec4(lanes.x | lanes.y << 8 | lanes.z << 16 | lanes.w << 24);
  if (BITS_OF(format) == 16) return uvec4(lanes.xz | lanes.yw << 16, 0, 0);
  return lanes;
}

// Unlike clamp(), it keeps a NaN.
vec4 limit(vec4 x, float low, float high) {
  x = mix(x, vec4(low), lessThan(x, vec4(low)));
  return mix(x, vec4(high), greaterThan(x, vec4(high)));
}

// Ties go away from zero, and a NaN becomes zero.
vec4 round_within(vec4 x, float low, float high) {
  x = clamp(mix(x, vec4(0), isnan(x)), low, high);
  const vec4 whole = trunc(x);
  return whole + trunc(2 * (x - whole));
}

uvec4 half_words(vec4 x) { return uvec4(packHalf2x16(x.xy), packHalf2x16(x.zw), 0, 0); }

// A slot is declared once for each size of quad. A pipeline uses one of the three.
#define SLOT(s, access)                                                                                             \
  layout(binding = s) access buffer Wide##s { uvec4 wide##s[]; };                                                   \
  layout(binding = s) access buffer Medium##s { uvec2 medium##s[]; };                                               \
  layout(binding = s) access buffer Narrow##s { uint narrow##s[]; };                                                \
  uvec4 words##s(int quad) {                                                                                        \
    if (BITS_OF(kFormat##s) == 8) return uvec4(narrow##s[quad]);                                                    \
    if (BITS_OF(kFormat##s) == 16) return medium##s[quad].xyxy;                                                     \
    return wide##s[quad];                                                                                           \
  }                                                                                                                 \
  vec4 unscaled##s(uvec4 words) { return unscaled_of(kFormat##s, words, given.tensors[s].zero_point); }             \
  vec4 reals##s(uvec4 words) { return unscaled##s(words) * (kFormat##s >= kAsUint16 ? given.tensors[s].scale : 1); } \
  vec4 load##s(int quad) { return reals##s(words##s(quad)); }                                                       \
  /* The bits of an element, by its index in the tensor without padding. */                                         \
  uint element##s(int index) {                                                                                      \
    const int width = given.tensors[s].width, bits = BITS_OF(kFormat##s);                                           \
    const int at = index + index / width * (4 * given.tensors[s].quads - width);                                    \
    return bitfieldExtract(narrow##s[at / (32 / bits)], at % (32 / bits) * bits, bits);                             \
  }

SLOT(0, restrict)
SLOT(1, restrict readonly)
SLOT(2, restrict readonly)
SLOT(3, restrict readonly)

// The lanes in which the result stores these numbers.
uvec4 encode(vec4 x) {
  if (kFormat0 == kAsFloat32) return floatBitsToUint(x);
  if (kFormat0 == kAsFloat16) return lanes_of(kAsFloat16, half_words(x));
  if (kFormat0 == kAsRelaxed) return lanes_of(kAsFloat16, half_words(mix(limit(x, -65504, 65504), x, isinf(x))));
  if (kFormat0 == kAsBool) return uvec4(notEqual(x, vec4(0)));
  if (kFormat0 == kAsInt32) {
    const ivec4 whole = ivec4(round_within(x, -2147483648.0, 2147483520.0));
    return uvec4(mix(whole, ivec4(0x7FFFFFFF), greaterThanEqual(x, vec4(2147483648.0))));
  }
  const int mask = BITS_OF(kFormat0) == 8 ? 0xFF : 0xFFFF, zero = given.tensors[0].zero_point;
  const int low = kFormat0 == kAsInt8 || kFormat0 == kAsInt16 ? -(mask + 1) / 2 : 0;
  const vec4 steps = round_within(x * given.tensors[0].inverse_scale, low - zero, low + mask - zero);
  return uvec4((ivec4(steps) + zero) & mask);
}

void store(int row, int quad, uvec4 lanes) {
  const uvec4 zeros = lanes_of(kFormat0, uvec4(given.tensors[0].zero_word));
  const uvec4 words = words_of(kFormat0, mix(zeros, lanes, lessThan(4 * quad + kLanes, ivec4(given.tensors[0].width))));
  const int at = row * given.tensors[0].quads + quad;
  if (BITS_OF(kFormat0) == 8) {
    narrow0[at] = words.x;
  } else if (BITS_OF(kFormat0) == 16) {
    medium0[at] = words.xy;
  } else {
    wide0[at] = words;
  }
}
