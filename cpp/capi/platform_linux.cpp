#include <cstdio>

#include "base/error.h"
#include "capi/platform.h"

namespace nnshim::capi::platform {

void write_log(LogLevel level, const char* line) {
  std::fprintf(stderr, "nnshim: %s: %s\n", names(level)[static_cast<size_t>(level)], line);
}

std::string property(const std::string& /*name*/) { return {}; }

Mapping map_hardware_buffer(const AHardwareBuffer* /*buffer*/) {
  fail(ErrorKind::kSystem, "only Android has hardware buffers");
}

}  // namespace nnshim::capi::platform
