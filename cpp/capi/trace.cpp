#include "capi/trace.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "capi/guard.h"
#include "capi/log.h"
#include "capi/platform.h"

namespace nnshim::capi {

int Trace::open_if_wanted(const std::string& file) {
  if (!platform::is_tracing()) return -1;
  const int fd = open(file.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  if (fd < 0) log(LogLevel::kWarning, "cannot write trace markers to ", file, ": ", last_system_error());
  return fd;
}

Trace::~Trace() {
  if (is_on()) close(fd_);
}

// The kernel makes one marker of each write, and dprintf() writes a short line at once.
void Trace::begin(const std::string& name) const { dprintf(fd_, "B|%d|%.200s\n", getpid(), name.c_str()); }

void Trace::end() const noexcept { dprintf(fd_, "E|%d\n", getpid()); }

}  // namespace nnshim::capi
