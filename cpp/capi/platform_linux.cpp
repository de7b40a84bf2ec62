#include <cstdio>

#include "base/error.h"
#include "capi/platform.h"

namespace nnshim::capi::platform {

void write_log(LogLevel level, const char* line) {
  std::fprintf(stderr, "nnshim: %s: %s\n", names(level)[static_cast<size_t>(level)], line);
}

std::string property(const std::string& /*name*/) { return {}; }

std::optional<uint32_t> calling_app() { return std::nullopt; }

const char* default_trace_file() { return ""; }

bool is_tracing() { return true; }

Mapping map_hardware_buffer(const AHardwareBuffer* /*buffer*/) {
  fail(ErrorKind::kSystem, "only Android has hardware buffers");
}

}  // namespace nnshim::capi::platform
