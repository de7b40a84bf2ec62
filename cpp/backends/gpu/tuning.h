// All that differs between vendors. No row has been timed on its GPU.
#pragma once

#include <array>
#include <cstdint>

namespace nnshim::gpu {

// What one invocation of a convolution computes.
struct TileSize {
  int pixels;
  int quads;

  bool fits_in(TileSize other) const { return pixels <= other.pixels && quads <= other.quads; }
};

// From the largest down. cmake/gpu.cmake builds the shader for each.
inline constexpr std::array kTiles{TileSize{4, 2}, TileSize{4, 1}, TileSize{2, 2}, TileSize{1, 1}};

struct Tuning {
  uint32_t vendor;   // its PCI id
  int group_size;    // a power of two from 32 to 128, at which the largest tiles' sums fill 16 KiB of shared memory
  TileSize largest;  // that registers allow
  TileSize largest_in_half;  // where each sum also has a float32 total
  TileSize largest_in_team;  // where each invocation also keeps its place in a team
  int most_queries;          // in a task of attention: 1, 2 or 4
  int span;  // invocations side by side that share their pixels, a power of two; the rest of a wave shares their
             // weights
  int64_t invocations;  // that keep it busy; a layer with fewer gets smaller tiles, or teams
};

inline constexpr std::array kTunings{
    Tuning{0x13B5, 64, {4, 1}, {2, 2}, {1, 1}, 2, 4, 4096},    // Arm Mali: larger tiles spill under Mesa's compiler
    Tuning{0x5143, 128, {4, 2}, {4, 2}, {4, 2}, 4, 8, 4096},   // Qualcomm Adreno
    Tuning{0x1010, 32, {2, 2}, {2, 2}, {2, 2}, 2, 2, 2048},    // Imagination PowerVR
    Tuning{0x10DE, 128, {4, 2}, {4, 2}, {4, 2}, 4, 8, 32768},  // NVIDIA
    Tuning{0x1002, 64, {4, 2}, {4, 2}, {4, 2}, 4, 8, 16384},   // AMD
    Tuning{0, 64, {4, 2}, {4, 2}, {4, 2}, 4, 4, 4096},         // any other
};

constexpr const Tuning& tuning_for(uint32_t vendor) {
  for (const Tuning& tuning : kTunings) {
    if (tuning.vendor == vendor) return tuning;
  }
  return kTunings.back();
}

}  // namespace nnshim::gpu
