#include <android/binder_ibinder.h>
#include <android/hardware_buffer.h>
#include <android/log.h>
#include <sys/system_properties.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "capi/guard.h"
#include "capi/platform.h"

namespace nnshim::capi::platform {
namespace {

// Locking brings the CPU's caches up to date with what a device wrote, and unlocking does the reverse.
Access lock(const std::shared_ptr<AHardwareBuffer>& buffer, uint64_t usage) {
  void* data = nullptr;
  const int status = AHardwareBuffer_lock(buffer.get(), usage, /*fence=*/-1, /*rect=*/nullptr, &data);
  if (status != 0)
    refuse(ANEURALNETWORKS_UNMAPPABLE, "a hardware buffer cannot be locked for the CPU: status ", status);
  return {static_cast<std::byte*>(data), [buffer](std::byte* /*data*/) {
            if (AHardwareBuffer_unlock(buffer.get(), /*fence=*/nullptr) != 0)
              write_log(LogLevel::kError, "a hardware buffer cannot be unlocked");
          }};
}

}  // namespace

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

std::optional<uint32_t> calling_app() {
  const uid_t caller = AIBinder_getCallingUid();
  return caller == getuid() ? std::nullopt : std::optional(caller);
}

// ATrace_beginSection is in libandroid, which a vendor's process may not load. This is the file that it writes to.
const char* default_trace_file() { return "/sys/kernel/tracing/trace_marker"; }

bool is_tracing() {
  constexpr uint64_t kNnapiCategory = uint64_t{1} << 25;
  std::array<char, PROP_VALUE_MAX> categories{};
  __system_property_get("debug.atrace.tags.enableflags", categories.data());
  return (std::strtoull(categories.data(), nullptr, 0) & kNnapiCategory) != 0;
}

Mapping map_hardware_buffer(const AHardwareBuffer* buffer) {
  AHardwareBuffer_Desc desc{};
  AHardwareBuffer_describe(buffer, &desc);
  if (desc.format != AHARDWAREBUFFER_FORMAT_BLOB) return {};

  // NNAPI passes the buffer as const, though counting references and locking change it.
  auto* handle = const_cast<AHardwareBuffer*>(buffer);
  AHardwareBuffer_acquire(handle);
  const std::shared_ptr<AHardwareBuffer> held(handle, AHardwareBuffer_release);
  const uint64_t reads = desc.usage & AHARDWAREBUFFER_USAGE_CPU_READ_MASK;
  const uint64_t writes = desc.usage & AHARDWAREBUFFER_USAGE_CPU_WRITE_MASK;
  if ((reads | writes) == 0) refuse(ANEURALNETWORKS_UNMAPPABLE, "the hardware buffer's usage does not include the CPU");
  // A writer reads too, or unlocking could put stale bytes over those beside its region.
  return {.size = desc.width,
          .readable = reads != 0,
          .writable = writes != 0,
          .is_coherent = false,
          .open = [held, reads, writes](bool to_write) { return lock(held, to_write ? reads | writes : reads); }};
}

}  // namespace nnshim::capi::platform
