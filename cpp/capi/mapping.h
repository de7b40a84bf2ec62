#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace nnshim::capi {

// The address of a mapping's bytes, which the CPU may use for as long as this lives.
using Access = std::shared_ptr<std::byte>;

// Memory that a client shares with us.
struct Mapping {
  size_t size = 0;
  bool readable = true;
  bool writable = true;
  // Otherwise an Access shows only what was written before it began, and others see its writes only once it ends.
  bool is_coherent = true;
  std::function<Access(bool to_write)> open = nullptr;
};

// Of memory that stays at one address.
Mapping map_bytes(Access bytes, size_t size);

// The offset need not be a multiple of the page size. `protection` is mmap's.
Mapping map_descriptor(int fd, size_t offset, size_t size, int protection);

}  // namespace nnshim::capi
