// NNAPI's handles and result codes, as C++ has them. Only calls of Android 10 are used, so that the program loads
// there.
#pragma once

#include <nnshim/NeuralNetworks.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace check_device {

inline void check(int result, const char* step) {
  if (result != ANEURALNETWORKS_NO_ERROR)
    throw std::runtime_error(std::string(step) + " failed with result code " + std::to_string(result));
}

struct Free {
  void operator()(ANeuralNetworksModel* handle) const { ANeuralNetworksModel_free(handle); }
  void operator()(ANeuralNetworksCompilation* handle) const { ANeuralNetworksCompilation_free(handle); }
  void operator()(ANeuralNetworksExecution* handle) const { ANeuralNetworksExecution_free(handle); }
};

template <class T>
using Handle = std::unique_ptr<T, Free>;

// Calls a function whose last parameter receives the handle.
template <class T>
Handle<T> create(const char* step, auto function, auto... arguments) {
  T* handle = nullptr;
  check(function(arguments..., &handle), step);
  return Handle<T>(handle);
}

}  // namespace check_device
