// Packs buffers into one arena, so that two share bytes only if their lives do not overlap.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace nnshim {

// A heap that is played through once, in the order of the steps. Each call takes logarithmic time.
class MemoryPlanner {
 public:
  struct Block {
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  // Threads divide buffers of one size alike, so each writes again what its own cache holds, and takes no lines from
  // another core. With `keeps_sizes`, freed blocks therefore wait for their own size while the arena is small.
  explicit MemoryPlanner(bool keeps_sizes = false) : keeps_sizes_(keeps_sizes) {}

  // Aligned as a Buffer is. It prefers what was freed last, which is still in cache; then the tightest gap.
  Block allocate(uint64_t bytes);
  void release(Block block);

  uint64_t arena_bytes() const { return top_; }

 private:
  void add_gap(Block gap);
  void remove_gap(Block gap);
  Block choose_gap(uint64_t size) const;

  std::map<uint64_t, uint64_t> gaps_;                // offset to size; no two touch
  std::set<std::pair<uint64_t, uint64_t>> by_size_;  // the same, as size and offset
  Block freed_last_;                                 // a gap, or empty
  uint64_t top_ = 0;
  bool keeps_sizes_;
  std::set<std::pair<uint64_t, uint64_t>> kept_;  // size and offset
};

}  // namespace nnshim
