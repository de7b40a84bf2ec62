#include "kernels/scores.h"

#include "kernels/simd/simd.h"

namespace nnshim::kernels {
namespace {

template <int kBytes, class D>
HWY_INLINE hn::TFromD<D> highest_lane(D d, hn::Vec<D> x) {
  if constexpr (kBytes < sizeof(hn::TFromD<D>)) {
    return hn::GetLane(x);
  } else {
    return highest_lane<kBytes / 2>(d, hn::Max(x, hn::CombineShiftRightBytes<kBytes>(d, x, x)));
  }
}

// Rows are short, so the vectors are too. The last one of a row overlaps the one before it.
template <class T>
void best_of(const std::byte* bytes, T lowest, ptrdiff_t rows, ptrdiff_t columns, float* best) {
  constexpr hn::Full128<T> kTag;
  constexpr ptrdiff_t kWidth = hn::MaxLanes(kTag);
  const T* scores = reinterpret_cast<const T*>(bytes);
  for (ptrdiff_t row = 0; row < rows; ++row, scores += columns) {
    T highest = lowest;
    if (columns <= kWidth) {
      for (ptrdiff_t column = 1; column < columns; ++column)
        highest = scores[column] > highest ? scores[column] : highest;
    } else {
      auto lanes = hn::Set(kTag, lowest);
      for (ptrdiff_t column = 1; column < columns; column += kWidth) {
        const auto next = hn::LoadU(kTag, scores + HWY_MIN(column, columns - kWidth));
        lanes = sizeof(T) == 1 ? hn::Max(next, lanes) : hn::IfThenElse(hn::Gt(next, lanes), next, lanes);
      }
      highest = highest_lane<8>(kTag, lanes);
    }
    best[row] = highest;
  }
}

void best_of_rows(const std::byte* scores, Format format, ptrdiff_t rows, ptrdiff_t columns, float* best) {
  if (format == Format::kUInt8) return best_of<uint8_t>(scores, 0, rows, columns, best);
  if (format == Format::kInt8) return best_of<int8_t>(scores, INT8_MIN, rows, columns, best);
  best_of<float>(scores, -__builtin_inff(), rows, columns, best);
}

}  // namespace

NNSHIM_EXPORT_KERNELS(ScoreKernels, .best_of_rows = best_of_rows)

}  // namespace nnshim::kernels
