#include "backends/memory_plan.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"
#include "base/limits.h"

namespace nnshim {
namespace {

using Block = MemoryPlanner::Block;

TEST_CASE("live blocks never overlap, and freed ones merge again") {
  std::minstd_rand random(1);
  MemoryPlanner planner;
  std::vector<Block> live;
  for (int step = 0; step < 20'000; ++step) {
    if (random() % 40 < live.size()) {
      std::swap(live[random() % live.size()], live.back());
      planner.release(live.back());
      live.pop_back();
      continue;
    }
    const uint64_t bytes = random() % (uint64_t{1} << random() % 16);
    const Block block = planner.allocate(bytes);
    const auto overlaps = [&](const Block& other) {
      return std::max(block.offset, other.offset) < std::min(block.offset + block.size, other.offset + other.size);
    };
    REQUIRE((block.size >= bytes && block.offset % Buffer::kAlignment == 0));
    REQUIRE(block.offset + block.size <= planner.arena_bytes());
    REQUIRE(std::none_of(live.begin(), live.end(), overlaps));
    live.push_back(block);
  }
  for (const Block& block : live) planner.release(block);
  CHECK(planner.allocate(planner.arena_bytes()).offset == 0);
}

TEST_CASE("a chain needs two buffers") {
  MemoryPlanner planner;
  Block input = planner.allocate(4096);
  for (int layer = 0; layer < 100; ++layer) planner.release(std::exchange(input, planner.allocate(4096)));
  CHECK(planner.arena_bytes() == 2 * 4096);
}

TEST_CASE("the memory freed last is used first") {
  MemoryPlanner planner;
  const Block tight = planner.allocate(64);
  planner.allocate(64);
  const Block warm = planner.allocate(256);
  planner.release(tight);
  planner.release(warm);
  CHECK(planner.allocate(64).offset == warm.offset);
}

TEST_CASE("an arena past the limit is refused") {
  MemoryPlanner planner;
  planner.allocate(kMaxArenaBytes);
  CHECK_THROWS_AS(planner.allocate(1), Error);
  CHECK_THROWS_AS(MemoryPlanner().allocate(UINT64_MAX), Error);
}

}  // namespace
}  // namespace nnshim
