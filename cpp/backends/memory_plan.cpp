#include "backends/memory_plan.h"

#include <algorithm>
#include <iterator>

#include "base/bytes.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/math.h"

namespace nnshim {

MemoryPlanner::Block MemoryPlanner::allocate(uint64_t bytes) {
  constexpr uint64_t kSmallArena = uint64_t{8} << 20;
  constexpr uint64_t kLimit = std::min<uint64_t>(kMaxArenaBytes, SIZE_MAX / 2);
  if (bytes == 0) return {};
  const uint64_t size = round_up(std::min(bytes, kLimit + 1), Buffer::kAlignment);
  if (const auto same = kept_.lower_bound({size, 0}); same != kept_.end() && same->first == size) {
    return {kept_.extract(same).value().second, size};
  }
  if (keeps_sizes_ && top_ + size > kSmallArena) {
    keeps_sizes_ = false;
    for (const auto& [kept_size, offset] : std::exchange(kept_, {})) release({offset, kept_size});
  }
  const Block gap = choose_gap(size);
  remove_gap(gap);
  const Block rest = gap.size > size ? Block{gap.offset + size, gap.size - size} : Block{};
  add_gap(rest);
  if (gap.offset == freed_last_.offset) freed_last_ = rest;

  top_ = std::max(top_, gap.offset + size);
  if (top_ > kLimit) fail(ErrorKind::kLimit, "a run would need more than the limit of ", kLimit, " bytes at once");
  return {gap.offset, size};
}

MemoryPlanner::Block MemoryPlanner::choose_gap(uint64_t size) const {
  if (freed_last_.size >= size) return freed_last_;
  if (const auto tightest = by_size_.lower_bound({size, 0}); tightest != by_size_.end()) {
    return {tightest->second, tightest->first};
  }
  // The arena has to grow, and does so least by extending a gap at its top.
  if (!gaps_.empty()) {
    const auto [offset, length] = *gaps_.rbegin();
    if (offset + length == top_) return {offset, length};
  }
  return {top_, 0};
}

void MemoryPlanner::release(Block block) {
  if (block.size == 0) return;
  if (keeps_sizes_) {
    kept_.emplace(block.size, block.offset);
    return;
  }
  if (const auto next = gaps_.find(block.offset + block.size); next != gaps_.end()) {
    block.size += next->second;
    remove_gap({next->first, next->second});
  }
  if (const auto next = gaps_.lower_bound(block.offset); next != gaps_.begin()) {
    const auto [offset, size] = *std::prev(next);
    if (offset + size == block.offset) {
      block = {offset, size + block.size};
      remove_gap({offset, size});
    }
  }
  add_gap(block);
  freed_last_ = block;
}

void MemoryPlanner::add_gap(Block gap) {
  if (gap.size == 0) return;
  gaps_.emplace(gap.offset, gap.size);
  by_size_.emplace(gap.size, gap.offset);
}

void MemoryPlanner::remove_gap(Block gap) {
  gaps_.erase(gap.offset);
  by_size_.erase({gap.size, gap.offset});
}

}  // namespace nnshim
