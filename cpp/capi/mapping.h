#pragma once

#include <cstddef>
#include <memory>

namespace nnshim::capi {

// Memory that a client shares with us, and whatever keeps it mapped.
struct Mapping {
  std::byte* data = nullptr;
  size_t size = 0;
  bool readable = true;
  bool writable = true;
  std::shared_ptr<const void> owner = nullptr;
};

// The offset need not be a multiple of the page size. `protection` is mmap's.
Mapping map_descriptor(int fd, size_t offset, size_t size, int protection);

}  // namespace nnshim::capi
