// The tile that transposes are made of.
#pragma once

#include "kernels/simd/simd.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

// A vector of the 16 bytes at `address(first)`, those at `address(first + step)`, and so on.
template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, auto address, int first, int step) {
  constexpr int kBlocks = sizeof(hn::Vec<D>) / 16;
  if constexpr (kBlocks == 1) {
    return hn::BitCast(d, hn::LoadU(hn::Repartition<uint8_t, D>(), reinterpret_cast<const uint8_t*>(address(first))));
  } else {
    constexpr hn::Half<D> kHalf;
    return hn::Combine(d, load_blocks(kHalf, address, first + kBlocks / 2 * step, step),
                       load_blocks(kHalf, address, first, step));
  }
}

// Takes 16 bytes at `address(row)` from as many rows as a vector has lanes, and calls `store(column, vector)`. The
// loads put squares side by side, so that every shuffle stays within its 16-byte block, where shuffles are cheap.
template <class D>
HWY_INLINE void transpose_tile(D d, auto address, auto store) {
  constexpr int kSide = 16 / sizeof(hn::TFromD<D>);
  hn::Vec<D> rows[kSide];
  NNSHIM_UNROLL for (int i = 0; i < kSide; ++i) rows[i] = load_blocks(d, address, i, kSide);
  NNSHIM_UNROLL for (int round = 0; round < __builtin_ctz(kSide); ++round) {
    hn::Vec<D> mixed[kSide];
    NNSHIM_UNROLL for (int i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + kSide / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + kSide / 2]);
    }
    NNSHIM_UNROLL for (int i = 0; i < kSide; ++i) rows[i] = mixed[i];
  }
  NNSHIM_UNROLL for (int i = 0; i < kSide; ++i) store(i, rows[i]);
}

}  // namespace
}  // namespace nnshim::kernels
