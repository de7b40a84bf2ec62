#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/text.h"

namespace nnshim::capi {

enum class LogLevel : uint8_t { kOff, kError, kWarning, kInfo, kDebug };
constexpr auto names(LogLevel /*tag*/) { return std::array{"off", "error", "warning", "info", "debug"}; }

bool is_logged(LogLevel level);
void write_line(LogLevel level, std::string line);

template <class... Parts>
void log(LogLevel level, const Parts&... message) {
  if (is_logged(level)) write_line(level, str(message...));
}

}  // namespace nnshim::capi
