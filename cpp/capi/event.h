// Something to wait for: a computation, or a client's fence.
#pragma once

#include <nnshim/NeuralNetworks.h>

#include <future>

#include "capi/clock.h"

struct ANeuralNetworksEvent {
 public:
  // One that has happened.
  ANeuralNetworksEvent() = default;
  explicit ANeuralNetworksEvent(std::future<int> result) : result_(std::move(result)) {}
  // Duplicates the descriptor.
  explicit ANeuralNetworksEvent(int fence);
  ANeuralNetworksEvent(const ANeuralNetworksEvent&) = delete;
  ANeuralNetworksEvent& operator=(const ANeuralNetworksEvent&) = delete;
  ~ANeuralNetworksEvent();

  // Waits until `timeout` nanoseconds after `start` at most. If true, wait() will not block.
  bool ends_within(uint64_t timeout, nnshim::capi::Clock::time_point start) const;
  // Gives the computation's result code. Throws if the fence fails.
  int wait() const;
  // A new descriptor, or -1 if this is not a fence.
  int duplicate_fence() const;

 private:
  std::shared_future<int> result_;
  int fence_ = -1;
};
