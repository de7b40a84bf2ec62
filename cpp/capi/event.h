// Something to wait for: a computation, or a client's fence.
#pragma once

#include <nnshim/NeuralNetworks.h>

#include <future>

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

  // Gives the computation's result code. Throws if the fence fails.
  int wait() const;
  // A new descriptor, or -1 if this is not a fence.
  int duplicate_fence() const;

 private:
  std::shared_future<int> result_;
  int fence_ = -1;
};
