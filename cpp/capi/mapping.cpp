#include "capi/mapping.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <limits>

#include "capi/guard.h"

namespace nnshim::capi {

Mapping map_bytes(Access bytes, size_t size) {
  return {.size = size, .open = [bytes = std::move(bytes)](bool /*to_write*/) { return bytes; }};
}

Mapping map_descriptor(int fd, size_t offset, size_t size, int protection) {
  require((protection & ~(PROT_READ | PROT_WRITE)) == 0, "protection ", protection,
          " has more than PROT_READ and PROT_WRITE");
  require(size > 0, "a memory cannot be empty");
  struct stat file {};
  require(fstat(fd, &file) == 0, "descriptor ", fd, " is not open");
  // Touching a page past a file's end would kill the process. Devices, ashmem among them, check their own size.
  const auto end = static_cast<size_t>(S_ISREG(file.st_mode) ? file.st_size : std::numeric_limits<off_t>::max());
  require(offset <= end && size <= end - offset, size, " bytes at offset ", offset, " do not fit a file of ", end);

  const size_t lead = offset % static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t length = lead + size;
  void* start = mmap(nullptr, length, protection, MAP_SHARED, fd, static_cast<off_t>(offset - lead));
  if (start == MAP_FAILED) {
    refuse(ANEURALNETWORKS_UNMAPPABLE, "descriptor ", fd, " cannot be mapped: ", last_system_error());
  }
  const auto unmap = [start, length](std::byte* /*data*/) { munmap(start, length); };
  Mapping mapping = map_bytes({static_cast<std::byte*>(start) + lead, unmap}, size);
  mapping.readable = (protection & PROT_READ) != 0;
  mapping.writable = (protection & PROT_WRITE) != 0;
  return mapping;
}

}  // namespace nnshim::capi
