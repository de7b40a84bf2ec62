#pragma once

#include <cstdint>

#include "backends/reference/coordinates.h"
#include "graph/layers/geometry.h"

namespace nnshim::reference {

// Calls `visit` with each output pixel's coordinate, as [batch, depth, height, width], and its offset in pixels.
inline void for_each_window(const Window& window, FunctionRef<void(const Coordinate& at, int64_t pixel)> visit) {
  for_each_coordinate({window.batches, window.depth.output, window.height.output, window.width.output}, visit);
}

// Calls `visit` with the offsets of each tap that falls on the input, and of the pixel under it. Padding costs nothing.
inline void for_each_tap(const Window& window, const Coordinate& at,
                         FunctionRef<void(int64_t tap, int64_t pixel)> visit) {
  const auto& [batches, channels, depth, height, width] = window;
  const Range zs = depth.taps(at[1]);
  const Range ys = height.taps(at[2]);
  const Range xs = width.taps(at[3]);
  if (ys.size() == 0 || xs.size() == 0) return;
  for (int64_t z = zs.begin; z < zs.end; ++z) {
    const int64_t plane = at[0] * depth.input + depth.source(at[1], z);
    for (int64_t y = ys.begin; y < ys.end; ++y) {
      const int64_t row = plane * height.input + height.source(at[2], y);
      for (int64_t x = xs.begin; x < xs.end; ++x) {
        // Unsigned, because a pool's window may hold more taps than an int64 counts. Pools ignore the offset.
        const uint64_t tap = (static_cast<uint64_t>(z) * height.window + y) * width.window + x;
        visit(static_cast<int64_t>(tap), row * width.input + width.source(at[3], x));
      }
    }
  }
}

}  // namespace nnshim::reference
