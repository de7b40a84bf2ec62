// All that differs between Android and other Linux systems.
#pragma once

#include <nnshim/NeuralNetworksTypes.h>

#include <string>

#include "capi/log.h"
#include "capi/mapping.h"

namespace nnshim::capi::platform {

// To logcat, or to standard error.
void write_log(LogLevel level, const char* line);

// A system property; empty if it is not set, or if the system has none.
std::string property(const std::string& name);

// Holds the buffer, locked for the CPU. Only a BLOB is plain bytes: for other formats the mapping is empty.
Mapping map_hardware_buffer(const AHardwareBuffer* buffer);

}  // namespace nnshim::capi::platform
