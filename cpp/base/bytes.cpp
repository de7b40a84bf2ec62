#include "base/bytes.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <new>

#include "base/math.h"
#include "base/memory_budget.h"

namespace nnshim {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
// Below this, faulting small pages in one at a time costs less than clearing a huge one.
constexpr size_t kHugeFrom = kHugePage / 4;

std::shared_ptr<void> allocate_small(size_t size) {
  constexpr std::align_val_t kAlignment{Buffer::kAlignment};
  auto release = [charge = MemoryBudget::charge(size)](void* memory) mutable {
    ::operator delete(memory, kAlignment);
    charge = nullptr;  // a weak pointer keeps the deleter
  };
  return {::operator new(size, kAlignment), std::move(release)};
}

std::shared_ptr<void> allocate_huge(size_t size) {
  std::shared_ptr<void> charge = MemoryBudget::charge(size);
  // Address space is free: map one huge page too many, to be able to start on a boundary.
  const size_t mapped = round_up(size, kHugePage) + kHugePage;
  void* mapping = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  void* start = mapping;
  size_t room = mapped;
  std::align(kHugePage, size, start, room);
  madvise(start, (size + kHugePage - kHugeFrom) / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {start, [mapping, mapped, charge](void* /*start*/) mutable {
            munmap(mapping, mapped);
            charge = nullptr;
          }};
}

}  // namespace

void prefer_huge_pages(void* memory, size_t size) {
  if (std::align(kHugePage, kHugePage, memory, size) != nullptr) {
    madvise(memory, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
}

Buffer::Buffer(size_t size)
    : memory_(size < kHugeFrom ? allocate_small(size + kSlack) : allocate_huge(size + kSlack)), size_(size) {}

Bytes Bytes::copy_of(const void* data, size_t size) {
  const Buffer copy(size);
  if (size > 0) std::memcpy(copy.data(), data, size);
  return copy.bytes();
}

Bytes Bytes::aligned_to(size_t alignment) const {
  return reinterpret_cast<uintptr_t>(data_) % alignment == 0 ? *this : copy_of(data_, size_);
}

}  // namespace nnshim
