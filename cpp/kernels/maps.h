// Kernels that map each element of equally long arrays on its own. No output may overlap an input.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/element.h"

namespace nnshim::kernels {

struct MapParams {
  Element x = {};
  Element y = {};
  Element output = {};
  float a = 0;  // as in the Activation layer
  float b = 0;
  const uint8_t* table = nullptr;
};

// `count` is positive.
using MapKernel = void (*)(const MapParams& params, const void* const* inputs, void* output, size_t count);

enum class Unary : uint8_t {
  kAbs,
  kCeil,
  kClamp,  // to [b, a]
  kElu,
  kExp,
  kFloor,
  kGelu,
  kHardSwish,
  kLeakyRelu,
  kLinear,
  kLog,
  kNeg,
  kNonZero,
  kRsqrt,
  kSigmoid,
  kSin,
  kSoftRelu,
  kSqrt,
  kSquare,
  kTanh,
  kTrunc,
};

enum class Binary : uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kFloorDiv,
  kMax,
  kMin,
  kSquaredDifference,
  kXor,  // of int32 only, as is the next
  kRightShift,
  kPower,  // of no int32, as are the rest
  kAtan2,
  kExactFloorDiv,
  kPrelu
};

enum class Relation : uint8_t { kEqual, kNotEqual, kLess, kLessOrEqual };

struct UnaryKernels {
  MapKernel (*of_floats)(Unary function);
  // To and from float32. Encoding rounds, saturates, and takes a NaN for zero.
  MapKernel (*decode)(Format format);
  MapKernel (*encode)(Format format);
  // Moves a byte to the output's signedness, keeping its rank among all bytes, and clamps it.
  MapKernel clamp_bytes;
  // From int32.
  MapKernel abs_integers;
  MapKernel negate_integers;
};

struct TableKernels {
  static constexpr bool kUsesDotProducts = true;
  static constexpr bool kPermutesBytes = true;

  // From a byte to the entry in a table of 256.
  MapKernel look_up;
};

struct BinaryKernels {
  // Null where there is none. Those of kFloat32 and kInt8 clamp their result.
  MapKernel (*arithmetic)(Binary operation, Format format);
  // kMax or kMin of bytes that share an encoding, clamped.
  MapKernel (*pick_bytes)(Binary operation);
  // From kFloat32 or kInt32 to bytes of 0 or 1.
  MapKernel (*compare)(Relation relation, Format format);
  // Inputs: bytes, the elements where they are not 0, and those where they are. Elements have 1, 2 or 4 bytes.
  MapKernel (*select)(size_t element_size);
};

}  // namespace nnshim::kernels
