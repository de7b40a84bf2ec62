#include <android/hardware_buffer.h>
#include <android/log.h>
#include <sys/system_properties.h>

#include <array>

#include "capi/guard.h"
#include "capi/platform.h"

namespace nnshim::capi::platform {

void write_log(LogLevel level, const char* line) {
  constexpr std::array kPriorities{ANDROID_LOG_SILENT, ANDROID_LOG_ERROR, ANDROID_LOG_WARN, ANDROID_LOG_INFO,
                                   ANDROID_LOG_DEBUG};
  static_assert(kPriorities.size() == names(LogLevel{}).size());
  __android_log_write(kPriorities[static_cast<size_t>(level)], "nnshim", line);
}

std::string property(const std::string& name) {
  std::array<char, PROP_VALUE_MAX> value{};
  __system_property_get(name.c_str(), value.data());
  return value.data();
}

Mapping map_hardware_buffer(const AHardwareBuffer* buffer) {
  AHardwareBuffer_Desc desc{};
  AHardwareBuffer_describe(buffer, &desc);
  if (desc.format != AHARDWAREBUFFER_FORMAT_BLOB) return {};

  // NNAPI passes the buffer as const, though counting references and locking change it.
  auto* handle = const_cast<AHardwareBuffer*>(buffer);
  const uint64_t reads = desc.usage & AHARDWAREBUFFER_USAGE_CPU_READ_MASK;
  const uint64_t writes = desc.usage & AHARDWAREBUFFER_USAGE_CPU_WRITE_MASK;
  void* data = nullptr;
  if (const int status = AHardwareBuffer_lock(handle, reads | writes, /*fence=*/-1, /*rect=*/nullptr, &data);
      status != 0) {
    refuse(ANEURALNETWORKS_UNMAPPABLE, "the hardware buffer cannot be locked for the CPU: status ", status);
  }
  AHardwareBuffer_acquire(handle);
  const auto release = [](AHardwareBuffer* held) {
    AHardwareBuffer_unlock(held, /*fence=*/nullptr);
    AHardwareBuffer_release(held);
  };
  return {.data = static_cast<std::byte*>(data),
          .size = desc.width,
          .readable = reads != 0,
          .writable = writes != 0,
          .owner = std::shared_ptr<AHardwareBuffer>(handle, release)};
}

}  // namespace nnshim::capi::platform
