// softmax(scale * Q K' + mask) V, a chunk of keys at a time, so that the scores are never stored whole. A task is a few
// queries of one head. Slots 1 to 3 hold Q, K and V, and the spare slot the mask.
#version 450
#include "tensors.glsl"
#include "functions.glsl"
#include "team.glsl"

PUSHED(AttentionInfo, own);
OPTION(0, kQueries);          // in a task: up to four, so that a number for each fits in a vector
OPTION(1, kTransposedSlots);  // a bit for each slot whose quads run down the matrix's columns
OPTION(2, kMaskHasQuads);
OPTION(3, kValueQuads);

#define EACH_QUERY(i) UNROLLED(i, 4) if (i < kQueries)

// Four keys by a quad of columns, with a key in each vector. The last key stands in for those past it.
#define LOAD_BLOCK(s)                                                                               \
  mat4 block##s(int start, int key_quad, int column_quad) {                                         \
    const bool is_transposed = (kTransposedSlots >> s & 1) != 0;                                    \
    mat4 block;                                                                                     \
    UNROLLED(i, 4) {                                                                                \
      const int line = is_transposed ? 4 * column_quad + i : min(4 * key_quad + i, own.keys - 1);   \
      block[i] = load##s(start + line * own.strides[s] + (is_transposed ? key_quad : column_quad)); \
    }                                                                                               \
    return is_transposed ? transpose(block) : block;                                                \
  }
LOAD_BLOCK(2)
LOAD_BLOCK(3)

#ifdef MASKED
layout(constant_id = kFormatIds + kSpareSlot) const int kFormat4 = 0;
SLOT(4, restrict readonly)

vec4 mask_quad(int head, int query, int key_quad) {
  const int row = table_ints(2 * head + 1).x + min(query, own.queries - 1) * own.mask_stride;
  if (kMaskHasQuads != 0) return load4((row >> 2) + key_quad);
  uvec4 lanes;
  UNROLLED(i, 4) lanes[i] = element4(row + min(4 * key_quad + i, own.keys - 1));
  return reals4(words_of(kFormat4, lanes));
}
#else
vec4 mask_quad(int head, int query, int key_quad) { return vec4(0); }
#endif

// A vector for each query, with a lane for each key.
mat4 scores_of(int head, ivec4 starts, int first_query, int key_quad) {
  mat4 scores = mat4(0);
  // The members' keys lie in the same banks of the cache, unless each member starts at another depth.
  int depth = (kTransposedSlots >> 2 & 1) != 0 ? 0 : team_member() % own.depth_quads;
  [[dont_unroll]] for (int turn = 0; turn < own.depth_quads; ++turn) {
    const mat4 keys = transpose(block2(starts[2], key_quad, depth));
    EACH_QUERY(q) {
      const vec4 query = load1(starts[1] + min(first_query + q, own.queries - 1) * own.strides[1] + depth);
      UNROLLED(i, 4) scores[q] += query[i] * keys[i];
    }
    depth = depth + 1 == own.depth_quads ? 0 : depth + 1;
  }
  EACH_QUERY(q) scores[q] = scores[q] * own.scale + mask_quad(head, first_query + q, key_quad);
  return scores;
}

// The built-in is coarse only where the result is too small to matter in a sum that holds a 1.
vec4 weight_of(vec4 below_largest) { return mix(exp(below_largest), vec4(0), lessThan(below_largest, vec4(-80))); }

shared vec4 passed[kQueries * gl_WorkGroupSize.x];

// Shows the team a vector for each query.
void pass_on(mat4 vectors) {
  EACH_QUERY(q) passed[q * gl_WorkGroupSize.x + gl_LocalInvocationID.x] = vectors[q];
  barrier();
}

vec4 passed_by(int member, int q) {
  return passed[q * gl_WorkGroupSize.x + gl_LocalInvocationID.x - team_member() + member];
}

void main() {
  const int key_quads = (own.keys + 3) / 4;
  const int head = team_task() / own.head_tasks, first_query = team_task() % own.head_tasks * kQueries;
  const ivec4 starts = table_ints(2 * head);
  // Each member scores a quad of the chunk's keys. Then it weighs one quad of the values' columns, for a part of them.
  const int parts = kTeamSize / kValueQuads;

  vec4 largest = vec4(-INFINITY), total = vec4(0);  // a lane for each query
  mat4 sums = mat4(0);                              // a vector for each
  for (int chunk = 0; chunk < key_quads; chunk += kTeamSize) {
    const int key_quad = chunk + team_member();
    mat4 scores = scores_of(head, starts, first_query, min(key_quad, key_quads - 1));
    vec4 highest = vec4(0);
    EACH_QUERY(q) {
      scores[q] = mix(vec4(-INFINITY), scores[q], lessThan(4 * key_quad + kLanes, ivec4(own.keys)));
      highest[q] = max(largest[q], max(max(scores[q].x, scores[q].y), max(scores[q].z, scores[q].w)));
    }
    highest = team_fold(kFoldMax, highest);
    const vec4 origin = mix(highest, vec4(0), equal(highest, vec4(-INFINITY)));  // if all keys so far are masked
    const vec4 fading = weight_of(largest - origin);
    EACH_QUERY(q) {
      largest[q] = highest[q];
      scores[q] = weight_of(scores[q] - origin[q]);
      total[q] = total[q] * fading[q] + dot(scores[q], vec4(1));
      sums[q] *= fading[q];
    }

    pass_on(scores);
    const int part = team_member() / kValueQuads, value_quad = team_member() % kValueQuads;
    const int members = part < parts ? min(kTeamSize, key_quads - chunk) : 0;
    [[dont_unroll]] for (int member = part; member < members; member += parts) {
      const mat4 values = block3(starts[3], chunk + member, value_quad);
      EACH_QUERY(q) {
        const vec4 weights = passed_by(member, q);
        UNROLLED(key, 4) sums[q] += weights[key] * values[key];
      }
    }
  }

  total = team_sum(total);
  EACH_QUERY(q) sums[q] /= total[q];
  pass_on(sums);
  if (team_is_spare()) return;
  for (int i = team_member(); i < min(kQueries, own.queries - first_query) * kValueQuads; i += kTeamSize) {
    const int q = i / kValueQuads, quad = i % kValueQuads;
    vec4 sum = vec4(0);
    for (int other = 0; other < parts; ++other) sum += passed_by(other * kValueQuads + quad, q);
    store(starts[0] + (first_query + q) * own.strides[0] + quad, 0, encode(sum));
  }
}
