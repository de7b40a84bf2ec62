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

  // The same error, said to have happened in `context`.
  Error within(const std::string& context) const;

  ErrorKind kind() const { return kind_; }
  // what() is the outermost context, if there is one, then ": " and the reason.
  std::string_view context() const { return {what(), context_size_}; }
  std::string_view reason() const { return what() + (context_size_ == 0 ? 0 : context_size_ + 2); }

 private:
  ErrorKind kind_;
  size_t context_size_ = 0;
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

// Runs `work`. If it fails, the error gets the context `where()`, which costs nothing otherwise.
decltype(auto) with_context(auto&& where, auto&& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw error.within(where());
  }
}

}  // namespace nnshim
