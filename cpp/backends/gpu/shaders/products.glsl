// The arithmetic of a convolution. Each kind has an Input quad, a Block of 4x4 weights, a Run of sums that multiply()
// adds to, and a Sum of such runs.
#define FLOAT 0
#define HALF 1
#define INTEGER 2
#define DOT 3

#define WEIGHT_ZERO_POINT ((kWeights & kHasZeroPoint) != 0 ? sweep.weight_zero_point : 0)

#if ARITHMETIC == FLOAT
#define Input vec4
#define Block mat4
#define Run vec4
#define Sum vec4
Input input_of(uvec4 words) { return unscaled_of(kFormat1, words, 0); }
Block block_of(uvec4 words[4]) {
  Block block;
  UNROLLED(i, 4) block[i] = unscaled_of(kFormat2, words[i], WEIGHT_ZERO_POINT);
  return block;
}

#elif ARITHMETIC == HALF
#define Input f16vec4
#define Block f16mat4
#define Run f16vec4
#define Sum vec4
// Longer sums in float16 stray out of NNAPI's tolerance.
#define RUN_QUADS 8
Input input_of(uvec4 words) { return f16vec4(unpackFloat2x16(words.x), unpackFloat2x16(words.y)); }
Block block_of(uvec4 words[4]) {
  return f16mat4(input_of(words[0]), input_of(words[1]), input_of(words[2]), input_of(words[3]));
}

#elif ARITHMETIC == INTEGER
#define Input ivec4
#define Block ivec4[4]
#define Run ivec4
#define Sum ivec4
Input input_of(uvec4 words) { return integers_of(kFormat1, words) - sweep.input_zero_point; }
Block block_of(uvec4 words[4]) {
  Block block;
  UNROLLED(i, 4) block[i] = integers_of(kFormat2, words[i]) - WEIGHT_ZERO_POINT;
  return block;
}

#else
// Stored bytes, made signed. The zero points are taken out of the finished sums.
#define Input int
#define Block ivec4
#define Run ivec4
#define Sum ivec4
// OpSDot on packed bytes, which older compilers have no name for.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int packed_dot(int a, int b, spirv_literal int format);
#define SIGN_BITS(format) ((format) == kAsUint8 ? 0x80808080u : 0u)
Input input_of(uvec4 words) { return int(words.x ^ SIGN_BITS(kFormat1)); }
Block block_of(uvec4 words[4]) {
  return ivec4(uvec4(words[0].x, words[1].x, words[2].x, words[3].x) ^ SIGN_BITS(kFormat2));
}
#endif

void multiply(inout Run sums, Input x, Block weights) {
#if ARITHMETIC == DOT
  UNROLLED(i, 4) sums[i] += packed_dot(x, weights[i], 0);
#else
  UNROLLED(i, 4) {
    const Run crosswise = Run(weights[0][i], weights[1][i], weights[2][i], weights[3][i]);
    sums += x[i] * ((kWeights & kAlongOutputs) != 0 ? weights[i] : crosswise);
  }
#endif
}
