#include "fake_android.h"

#include <android/binder_ibinder.h>
#include <android/log.h>
#include <sys/system_properties.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <utility>

namespace {

thread_local uid_t calling_uid = getuid();
std::map<std::string, std::string> properties;

}  // namespace

fake_android::CallFrom::CallFrom(int app) : outer_(std::exchange(calling_uid, getuid() + 10'000 + app)) {}

fake_android::CallFrom::~CallFrom() { calling_uid = outer_; }

fake_android::Property::Property(const char* name, const std::string& value) : name_(name) { properties[name] = value; }

fake_android::Property::~Property() { properties.erase(name_); }

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): Android's names
uid_t AIBinder_getCallingUid() { return calling_uid; }

int __android_log_write(int /*priority*/, const char* tag, const char* text) {
  return std::fprintf(stderr, "%s: %s\n", tag, text);
}

int __system_property_get(const char* name, char* value) {
  const auto found = properties.find(name);
  return std::snprintf(value, PROP_VALUE_MAX, "%s", found != properties.end() ? found->second.c_str() : "");
}

void AHardwareBuffer_describe(const AHardwareBuffer* buffer, AHardwareBuffer_Desc* desc) {
  *desc = {static_cast<uint32_t>(buffer->on_device.size() * sizeof(float)), buffer->format, buffer->usage};
}

void AHardwareBuffer_acquire(AHardwareBuffer* buffer) { ++buffer->references; }

void AHardwareBuffer_release(AHardwareBuffer* buffer) { --buffer->references; }

int AHardwareBuffer_lock(AHardwareBuffer* buffer, uint64_t usage, int32_t /*fence*/, const ARect* /*rect*/,
                         void** data) {
  const std::lock_guard hold(buffer->bus);
  if (buffer->lock_status != 0) return buffer->lock_status;
  CHECK(buffer->locked_for == 0);
  CHECK((usage != 0 && (usage & ~buffer->usage) == 0));
  buffer->locked_for = usage;
  ++buffer->locks;
  // Each lock has another address.
  buffer->cache = (usage & AHardwareBuffer::kRead) != 0 ? client::Floats(buffer->on_device)
                                                        : client::Floats(buffer->on_device.size(), NAN);
  *data = buffer->cache.data();
  return 0;
}

int AHardwareBuffer_unlock(AHardwareBuffer* buffer, int32_t* /*fence*/) {
  CHECK(buffer->locked_for != 0);
  if ((std::exchange(buffer->locked_for, 0) & AHardwareBuffer::kWrite) != 0) buffer->on_device = buffer->cache;
  std::fill(buffer->cache.begin(), buffer->cache.end(), NAN);
  return 0;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
