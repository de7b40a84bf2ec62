// Releasing and taking the GIL in a way that survives the end of the program.
//
// Once Python is finalizing, it ends any daemon thread that asks for the GIL, by unwinding its stack. That would abort
// in a destructor, or release Python objects without the GIL. So the thread sleeps instead, as it does from
// Python 3.14.
#pragma once

#include <Python.h>
#include <unistd.h>

#include <utility>

namespace nnshim::bindings {

// For a call into Python's C API, which throws nothing but that unwinding.
decltype(auto) sleep_if_finalizing(auto&& call) {
  try {
    return call();
  } catch (...) {
    for (;;) pause();
  }
}

// Null while this thread holds the GIL.
inline thread_local PyThreadState* released_thread = nullptr;

inline void take_gil() {
  sleep_if_finalizing([] { PyEval_RestoreThread(std::exchange(released_thread, nullptr)); });
}

class WithoutGil {
 public:
  WithoutGil() { released_thread = PyEval_SaveThread(); }
  ~WithoutGil() { take_gil(); }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
};

// For a thread of Python's, inside or outside a WithoutGil.
class WithGil {
 public:
  WithGil() {
    if (was_released_) take_gil();
  }
  ~WithGil() {
    if (was_released_) released_thread = PyEval_SaveThread();
  }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

 private:
  bool was_released_ = released_thread != nullptr;
};

}  // namespace nnshim::bindings
