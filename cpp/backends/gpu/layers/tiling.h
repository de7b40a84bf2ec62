// How a convolution's work is divided among invocations.
#pragma once

#include "backends/gpu/layers/product.h"

namespace nnshim::gpu {

struct Tiling {
  // The team is smaller than `most_members` if more would not shorten the loops.
  Tiling(const Product& product, const Tuning& tuning, TileSize tile, int most_members);

  int64_t tasks() const { return tiles * strips * span; }
  int team_size() const { return 1 << (team_bits[0] + team_bits[1] + team_bits[2]); }

  TileSize size;
  int64_t columns;                    // tiles across an output row
  int64_t tiles;                      // in all the output's pixels
  int64_t span;                       // neighbouring tasks, which share their pixels
  int64_t strips;                     // of the output's channels, a span of tasks each
  std::array<int, 3> team_bits = {};  // the members along x, y and the input quads, as powers of two
  int64_t member_turns = 0;           // of the loops of one invocation
};

// The one that is estimated to finish first.
Tiling choose_tiling(const Product& product, const Tuning& tuning, TileSize largest);

}  // namespace nnshim::gpu
