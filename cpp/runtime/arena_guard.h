// Under AddressSanitizer, keeps each step to its own buffers as if they were separate allocations. Else does nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#if defined(__SANITIZE_ADDRESS__)
#define NNSHIM_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define NNSHIM_ASAN
#endif
#endif

#ifdef NNSHIM_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace nnshim {

class ArenaGuard {
 public:
#ifdef NNSHIM_ASAN
  static constexpr size_t kRedZone = 64;

  void allow(size_t step, uint64_t offset, uint64_t bytes) {
    allowed_.resize(step + 1);
    allowed_[step].emplace_back(offset, bytes);
  }

  void run(size_t step, std::byte* arena, size_t arena_bytes, auto&& work) const {
    struct Reopen {
      std::byte* start;
      size_t bytes;
      ~Reopen() { ASAN_UNPOISON_MEMORY_REGION(start, bytes); }
    } reopen{arena, arena_bytes};
    ASAN_POISON_MEMORY_REGION(arena, arena_bytes);
    for (const auto& [offset, bytes] : allowed_[step]) ASAN_UNPOISON_MEMORY_REGION(arena + offset, bytes);
    work();
  }

 private:
  std::vector<std::vector<std::pair<uint64_t, uint64_t>>> allowed_;
#else
  static constexpr size_t kRedZone = 0;

  static void allow(size_t /*step*/, uint64_t /*offset*/, uint64_t /*bytes*/) {}
  static void run(size_t /*step*/, std::byte* /*arena*/, size_t /*arena_bytes*/, auto&& work) { work(); }
#endif
};

}  // namespace nnshim
