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
};

// A wrong value is logged, and the default stands.
DriverOptions read_driver_options();

LogLevel chosen_log_level();

}  // namespace nnshim::capi
