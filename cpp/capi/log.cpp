#include "capi/log.h"

#include <algorithm>

#include "capi/driver_options.h"
#include "capi/platform.h"

namespace nnshim::capi {

bool is_logged(LogLevel level) { return level <= chosen_log_level(); }

void write_line(LogLevel level, std::string line) {
  // A client's text must not forge a line or steer a terminal.
  std::replace_if(
      line.begin(), line.end(), [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  platform::write_log(level, line.c_str());
}

}  // namespace nnshim::capi
