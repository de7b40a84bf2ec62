// Kernels that work along one axis of a tensor.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/element.h"

namespace nnshim::kernels {

// `count` lines of `length` elements, `stride` apart. With a stride of 1 the lines follow one another; with any other
// they lie side by side. A reduction writes one element for each line, and the others write where they read.
struct AxisRows {
  const void* input;
  const void* input_end;  // of the whole tensor
  void* output;
  size_t count;
  size_t length;
  size_t stride;
};

struct AxisParams {
  Element input = {};
  Element output = {};
  float divisor = 1;  // of a reduction
  float beta = 0;
  float gamma = 0;
  float epsilon = 0;
};

using AxisKernel = void (*)(const AxisParams& params, const AxisRows& lines);

// A NaN among the terms makes a NaN, but for the last two, which pass over it and serve only inside the kernels.
enum class Fold : uint8_t { kSum, kMax, kMin, kProduct, kMaxNumber, kMinNumber };

// x / (bias + alpha * sum of squares) ^ beta, where the sum reaches `radius` steps of `stride` either way.
struct ResponseParams {
  size_t radius;
  size_t stride;
  float bias;
  float alpha;
  float beta;
};

struct AxisKernels {
  // An index of a longer line is not exact in a float.
  static constexpr int64_t kMaxIndexedLength = int64_t{1} << 24;

  // The int32 index of the first kMax or kMin, among kFloat32 or kInt8.
  AxisKernel (*find)(Fold fold, Format format);
  // The rest read and write float32.
  AxisKernel (*reduce)(Fold fold);
  AxisKernel softmax;
  AxisKernel log_softmax;
  AxisKernel l2_normalize;
  AxisKernel standardize;
  // For each of `planes` runs of `size` elements. `scratch` holds size + 2 * radius * stride floats.
  void (*normalize_response)(const ResponseParams& params, const float* input, float* output, size_t planes,
                             size_t size, float* scratch);
};

struct ByteAxisKernels {
  // The sum of a longer line may not fit an int32.
  static constexpr int64_t kMaxLength = int64_t{1} << 23;

  // From kInt8 to kInt8. Null for kProduct.
  AxisKernel (*reduce)(Fold fold);
};

}  // namespace nnshim::kernels
