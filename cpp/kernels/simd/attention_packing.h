// Lays out attention's keys and values as the right side of a product, in floats or in 16-bit integers.
#pragma once

#include "kernels/simd/streams.h"
#include "kernels/simd/transpose.h"
#include "kernels/transformer.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

constexpr ptrdiff_t whole_vectors(ptrdiff_t count) { return (count + kLanes - 1) / kLanes * kLanes; }

// One vector of columns of a matrix with `rows` rows, which go `to_stride` apart. Missing columns are zeros.
HWY_INLINE void pack_vector(const StridedMatrix from, int rows, int columns, float* to, ptrdiff_t to_stride) {
  int row = 0;
  if (from.column_stride == 1 && columns == kLanes) {
    for (; row < rows; ++row) {
      const float* source = from.data + row * from.row_stride;
      __builtin_prefetch(source + kLanes);  // for the next vector: rows lie too far apart for the processor to guess
      hn::Store(hn::LoadU(kF32, source), kF32, to + row * to_stride);
    }
  } else if (from.row_stride == 1) {
    const auto mask = hn::FirstN(kF32, columns);
    for (; row + 4 <= rows; row += 4) {
      const auto address = [&](int lane) NNSHIM_INLINE {
        return from.data + HWY_MIN(lane, columns - 1) * from.column_stride + row;
      };
      transpose_tile(kF32, address, [&](int offset, Floats lanes) NNSHIM_INLINE {
        hn::Store(hn::IfThenElseZero(mask, lanes), kF32, to + (row + offset) * to_stride);
      });
    }
  }
  for (; row < rows; ++row) {
    for (int lane = 0; lane < kLanes; ++lane) {
      to[row * to_stride + lane] = lane < columns ? from.data[row * from.row_stride + lane * from.column_stride] : 0;
    }
  }
}

// A vector with `combine` of all the lanes of `rows[i]` in lane i. Each half of the work serves twice as many rows.
template <int kRows = kLanes>
HWY_INLINE Floats across_rows(const Floats* rows, auto combine) {
  if constexpr (kRows == 1) {
    return rows[0];
  } else {
    const Floats low = across_rows<kRows / 2>(rows, combine);
    const Floats high = across_rows<kRows / 2>(rows + kRows / 2, combine);
    return combine(hn::ConcatEven(kF32, high, low), hn::ConcatOdd(kF32, high, low));
  }
}

HWY_INLINE Floats sums_of(const Floats* rows) {
  return across_rows(rows, [](Floats a, Floats b) NNSHIM_INLINE { return a + b; });
}

HWY_INLINE Floats largest_of(const Floats* rows) {
  return across_rows(rows, [](Floats a, Floats b) NNSHIM_INLINE { return hn::Max(a, b); });
}

// The step at which vectors with these sums of squares are `length` steps long.
HWY_INLINE Floats step_for(Floats squares, float length) {
  return hn::Sqrt(squares + splat(0x1p-120F)) * splat(1 / length);
}

// Added to a small float, it leaves the nearest integer in the low bits.
constexpr float kToInteger = 0x1.8p23F;

// Rounds what pack_vector() wrote, less `origin(row)`, so that each column is `length` steps long. Two rows then share
// the words of one. Returns the steps.
HWY_INLINE Floats round_columns(float* columns, ptrdiff_t rows, ptrdiff_t stride, float length, auto origin) {
  const auto each_pair = [&](auto visit) NNSHIM_INLINE {
    const auto at = [&](ptrdiff_t row)
                        NNSHIM_INLINE { return hn::Load(kF32, columns + row * stride) - splat(origin(row)); };
    for (ptrdiff_t pair = 0; pair < rows / 2; ++pair) visit(pair, at(2 * pair), at(2 * pair + 1));
    if (rows % 2 != 0) visit(rows / 2, at(rows - 1), splat(0));
  };
  Floats squares = splat(0);
  each_pair([&](ptrdiff_t /*pair*/, Floats a, Floats b) NNSHIM_INLINE { squares = squares + hn::MulAdd(a, a, b * b); });
  const Floats step = step_for(squares, length);
  const Floats gain = splat(1) / step;
  each_pair([&](ptrdiff_t pair, Floats a, Floats b) NNSHIM_INLINE {
    const Vec<int32_t> low = hn::BitCast(kI32, hn::MulAdd(a, gain, splat(kToInteger))) & hn::Set(kI32, UINT16_MAX);
    const Vec<int32_t> high = hn::ShiftLeft<16>(hn::BitCast(kI32, hn::MulAdd(b, gain, splat(kToInteger))));
    hn::Store(hn::BitCast(kF32, low | high), kF32, columns + pair * stride);
  });
  return step;
}

}  // namespace
}  // namespace nnshim::kernels
