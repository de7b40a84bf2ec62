// Where exceptions end: every entry point runs inside guard(), which logs a failure and gives its result code.
#pragma once

#include <nnshim/NeuralNetworks.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "base/error.h"

namespace nnshim::capi {

// A failure for which NNAPI has a code and the core has no ErrorKind.
class Refused : public std::runtime_error {
 public:
  Refused(ResultCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ResultCode code() const { return code_; }

 private:
  ResultCode code_;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(ResultCode code, const Parts&... message) {
  throw Refused(code, str(message...));
}

inline void require_state(bool condition, const char* problem) {
  if (!condition) fail(ErrorKind::kState, problem);
}

// What a pointer argument points to.
template <class T>
T& need(T* pointer, const char* name) {
  if (pointer == nullptr) refuse(ANEURALNETWORKS_UNEXPECTED_NULL, name, " is null");
  return *pointer;
}

// An array may be null if it is empty.
inline void need_array(const void* array, size_t length, const char* name) {
  if (length > 0) need(static_cast<const char*>(array), name);
}

// Most of NNAPI's arrays must be null if they are empty.
inline void require_null_or_sized(const void* array, size_t length, const char* name) {
  require((array == nullptr) == (length == 0), name, array == nullptr ? " is null" : " is not null",
          ", yet its length is ", length);
}

std::string last_system_error();

// Logs the exception that is being handled.
int report_exception(const char* function) noexcept;

// `body` returns a result code, or nothing for success.
int guard(const auto& body, const char* function = __builtin_FUNCTION()) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return ANEURALNETWORKS_NO_ERROR;
    } else {
      return body();
    }
  } catch (...) {
    return report_exception(function);
  }
}

// For a function that hands out a handle, or null if it fails. `make` returns the handle by value.
template <class Handle>
int create(Handle** handle, const auto& make, const char* function = __builtin_FUNCTION()) noexcept {
  return guard(
      [&] {
        need(handle, "the place for the new handle") = nullptr;
        *handle = new Handle(make());
      },
      function);
}

}  // namespace nnshim::capi
