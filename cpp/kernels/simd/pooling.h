// The walk that every pooling kernel takes over a run of windows.
#pragma once

#include "kernels/images.h"
#include "kernels/simd/streams.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

// Pools four vectors at once, of one pixel or of several, to hide the latency and share the window's loops.
template <size_t kStep>
HWY_INLINE void pool_vectors(const PoolRun& run, auto extent, auto identity, auto take, auto finish) {
  constexpr int kGroup = 4;
  const size_t last_channel = run.channels - HWY_MIN(run.channels, kStep);
  const size_t outputs = run.pixels * run.channels;
  size_t channel = 0;
  size_t window = 0;
  size_t pixel = 0;
  while (pixel < outputs) {
    size_t from[kGroup];
    size_t to[kGroup];
    decltype(identity) results[kGroup];
    NNSHIM_UNROLL for (int i = 0; i < kGroup; ++i) {
      // Past the end, the first vector is done again.
      from[i] = i == 0 || pixel < outputs ? window + HWY_MIN(channel, last_channel) : from[0];
      to[i] = i == 0 || pixel < outputs ? pixel + HWY_MIN(channel, last_channel) : to[0];
      results[i] = identity;
      channel += kStep;
      if (channel >= run.channels) {
        channel = 0;
        window += run.window_stride;
        pixel += run.channels;
      }
    }
    for (size_t row = 0; row < run.rows; ++row) {
      size_t tap = row * run.row_stride;
      for (size_t column = 0; column < run.columns; ++column, tap += run.channels) {
        NNSHIM_UNROLL for (int i = 0; i < kGroup; ++i) results[i] = take(results[i], from[i] + tap, extent);
      }
    }
    NNSHIM_UNROLL for (int i = 0; i < kGroup; ++i) finish(results[i], to[i], extent);
  }
}

template <size_t kStep = kLanes>
HWY_INLINE void pool(const PoolRun run, auto identity, auto take, auto finish) {
  if (run.channels < kStep) {
    pool_vectors<kStep>(run, Part{run.channels}, identity, take, finish);
  } else {
    pool_vectors<kStep>(run, Whole{}, identity, take, finish);
  }
}

}  // namespace
}  // namespace nnshim::kernels
