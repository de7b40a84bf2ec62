// What a user can set from outside: NNSHIM_THREADS in the environment, else the property vendor.nnshim.threads, and so
// on. They are read afresh for each support query and compilation, so a service need not be restarted.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "capi/log.h"
#include "runtime/options.h"

namespace nnshim::capi {

struct DriverOptions {
  Backends backends;
  int threads = 1;
  std::vector<std::string> unsupported = {};  // operations, by name or by index
  std::filesystem::path dump_dir = {};
  uint32_t dump_runs = 0;  // of each compilation
  std::string trace_file = {};
};

// What one client may take.
struct Limits {
  static constexpr uint64_t kNone = UINT64_MAX;

  uint64_t memory_bytes = kNone;
  uint64_t fence_nanoseconds = kNone;
};

// A wrong value is logged, and the default stands.
DriverOptions read_driver_options();

// These are cheap enough for any call, and leave it to read_driver_options() to report a wrong value.
LogLevel chosen_log_level();
Limits chosen_limits(const Limits& defaults);

}  // namespace nnshim::capi
