#include "backends/gpu/layers/tiling.h"

namespace nnshim::gpu {
namespace {

// The turns of the loops that one member of a team runs.
int64_t turns_of(const Product& product, const std::array<int, 3>& team_bits) {
  const auto taps_met = [&](const WindowAxis& axis) {
    return product.motion == kTransposed ? ceil_div(axis.window, axis.stride) : axis.window;
  };
  const Window& window = product.window;
  const std::array lengths{taps_met(window.width), taps_met(window.height), quads_in(product.depth())};
  int64_t turns = window.depth.window;
  for (size_t i = 0; i < lengths.size(); ++i) turns *= ceil_div(lengths[i], int64_t{1} << team_bits[i]);
  return turns;
}

// In instructions: those of one invocation, times the waves in which the GPU gets through all of them.
double estimated_time(const Tiling& tiling, const Tuning& tuning) {
  constexpr int64_t kLoad = 8;
  constexpr int64_t kFindingPlace = 150;
  constexpr int64_t kEpilogue = 100;
  const auto [pixels, quads] = tiling.size;
  const int64_t sums = int64_t{pixels} * quads;
  const int64_t team = tiling.team_size();
  // A team so large that it displaces the rest of the span from the group has no neighbours to share loads with.
  const int64_t load = team * tiling.span > tuning.group_size ? 2 * kLoad : kLoad;
  const int64_t turn = kQuad * kQuad * sums + load * (pixels + kQuad * quads);
  const int64_t results = ceil_div(sums, team);
  const int64_t sharing = team > 1 ? kLoad * (sums + results * team) : 0;
  const int64_t instructions = kFindingPlace + tiling.member_turns * turn + sharing + results * kEpilogue;
  const double waves = static_cast<double>(tiling.tasks() * team) / static_cast<double>(tuning.invocations);
  return static_cast<double>(instructions) * (1 + waves);
}

}  // namespace

Tiling::Tiling(const Product& product, const Tuning& tuning, TileSize tile, int most_members)
    : size(tile), member_turns(turns_of(product, team_bits)) {
  const Window& window = product.window;
  const int64_t phases = product.motion == kTransposed ? window.width.stride : 1;
  columns = ceil_div(window.width.output, phases * tile.pixels) * phases;
  tiles = window.batches * window.depth.output * window.height.output * columns;
  const int64_t channel_tiles = ceil_div<int64_t>(quads_in(product.outputs()), tile.quads);
  strips = ceil_div<int64_t>(channel_tiles, tuning.span);
  span = ceil_div(channel_tiles, strips);

  // Doubles the team along whichever axis that shortens most, and the channels before the taps.
  while (team_size() < most_members) {
    const std::array before = team_bits;
    for (const int axis : {2, 1, 0}) {
      std::array bits = before;
      ++bits[axis];
      const int64_t turns = turns_of(product, bits);
      if (turns >= member_turns) continue;
      team_bits = bits;
      member_turns = turns;
    }
    if (team_bits == before) break;
  }
}

Tiling choose_tiling(const Product& product, const Tuning& tuning, TileSize largest) {
  Tiling best(product, tuning, kTiles.back(), tuning.group_size);  // no other has shorter loops
  for (const TileSize size : kTiles) {
    // A task's quads lie apart, and so perhaps in different groups of channels.
    if (!size.fits_in(largest) || (product.groups > 1 && size.quads > 1)) continue;
    const int most_members = size.fits_in(tuning.largest_in_team) ? tuning.group_size : 1;
    for (int members = 1; members <= most_members; members *= 2) {
      const Tiling tiling(product, tuning, size, members);
      if (tiling.member_turns <= kMostTurns && estimated_time(tiling, tuning) < estimated_time(best, tuning))
        best = tiling;
    }
  }
  return best;
}

}  // namespace nnshim::gpu
