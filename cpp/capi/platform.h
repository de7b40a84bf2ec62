// All that differs between Android and other Linux systems.
#pragma once

#include <nnshim/NeuralNetworksTypes.h>

#include <cstdint>
#include <optional>
#include <string>

#include "capi/log.h"
#include "capi/mapping.h"

namespace nnshim::capi::platform {

// To logcat, or to standard error.
void write_log(LogLevel level, const char* line);

// A system property; empty if it is not set, or if the system has none.
std::string property(const std::string& name);

// The user id of the app that this thread is serving, unless the call comes from this process's own user.
std::optional<uint32_t> calling_app();

// Where trace markers go unless an option says otherwise, and whether they are wanted just now.
const char* default_trace_file();
bool is_tracing();

// Holds a reference to the buffer. Only a BLOB is plain bytes: for other formats the mapping cannot be opened.
Mapping map_hardware_buffer(const AHardwareBuffer* buffer);

}  // namespace nnshim::capi::platform
