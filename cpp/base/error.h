// The one exception type of the core. Each front end turns it into a result code or a Python exception.
#pragma once

#include <stdexcept>
#include <string>

#include "base/text.h"

namespace nnshim {

enum class ErrorKind {
  kInvalid,      // a model, file or argument breaks a rule
  kState,        // a call came out of order
  kUnsupported,  // valid, but no backend runs it or the format cannot hold it
  kLimit,        // past one of base/limits.h
  kDeadline,     // a loop outlasted its timeout
  kSystem,       // the operating system refused
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

[[noreturn]] void throw_error(ErrorKind kind, std::initializer_list<Piece> message);

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_passed(ErrorKind kind, Parts... message) {
  throw_error(kind, {Piece(message)...});
}

template <class... Parts>
[[noreturn, gnu::always_inline]] inline void fail(ErrorKind kind, const Parts&... message) {
  fail_passed<Passed<Parts>...>(kind, message...);
}

template <class... Parts>
void require(bool condition, const Parts&... message) {
  if (!condition) [[unlikely]] {
    fail(ErrorKind::kInvalid, message...);
  }
}

// Runs `work`. If it fails, the message is prefixed with `where()`, which costs nothing otherwise.
decltype(auto) with_context(auto&& where, auto&& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.kind(), where(), ": ", error.what());
  }
}

}  // namespace nnshim
