// Stand-ins for what the library asks of Android. include/ declares as much of its headers as the library uses.
#pragma once

#include <android/hardware_buffer.h>
#include <sys/types.h>

#include <mutex>
#include <string>

#include "client.h"

// Not coherent: the CPU works on a cache, which a read lock fills from the device's memory and a write lock empties
// into it. At other times the cache holds rubbish.
struct AHardwareBuffer {
  static constexpr uint64_t kRead = 0x3;
  static constexpr uint64_t kWrite = 0x30;

  client::Floats on_device;
  uint64_t usage = kRead | kWrite;
  uint32_t format = AHARDWAREBUFFER_FORMAT_BLOB;
  int lock_status = 0;

  client::Floats cache = {};
  uint64_t locked_for = 0;
  int locks = 0;
  int references = 0;
  std::mutex bus = {};  // for a device on another thread: ThreadSanitizer does not know that a fence orders writes

  client::Memory memory() const {
    return client::Memory(client::sl.ANeuralNetworksMemory_createFromAHardwareBuffer, this);
  }
};

namespace fake_android {

// While it lives, this thread serves a binder call of that app.
class CallFrom {
 public:
  explicit CallFrom(int app);
  CallFrom(const CallFrom&) = delete;
  CallFrom& operator=(const CallFrom&) = delete;
  ~CallFrom();

 private:
  uid_t outer_;
};

// Sets a system property for as long as it lives.
class Property {
 public:
  Property(const char* name, const std::string& value);
  Property(const Property&) = delete;
  Property& operator=(const Property&) = delete;
  ~Property();

 private:
  const char* name_;
};

}  // namespace fake_android
