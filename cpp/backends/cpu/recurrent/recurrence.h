// The loop that all recurrent layers share, with its matrix products. A Cell does what lies between them.
//
// The products with the input do not depend on the state, so they are done for many steps at once, where each weight
// that is loaded serves many rows. Only the products with the state go a step at a time.
#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/choice.h"

namespace nnshim::cpu::recurrent {

// One batch's part of one step. Sums are floats, or int32 if the products are quantized.
struct Turn {
  const KernelContext& context;
  int64_t batch;
  const void* input_sums;
  const void* state_sums;
  ptrdiff_t gate_stride;
  std::byte* hidden;  // the result: the next output state, or what the projection turns into it
  std::byte* scratch;

  template <class Sum>
  const Sum* from_input(int gate) const {
    return static_cast<const Sum*>(input_sums) + gate * gate_stride;
  }
  template <class Sum>
  const Sum* from_state(int gate) const {
    return static_cast<const Sum*>(state_sums) + gate * gate_stride;
  }
  template <class T>
  T* scratch_row(int row) const {
    return reinterpret_cast<T*>(scratch) + row * gate_stride;
  }
};

class Cell {
 public:
  static constexpr int kScratchRows = 5;

  virtual ~Cell() = default;

  virtual void begin(const KernelContext& /*context*/) const {}
  virtual void step(const Turn& turn) const = 0;
  virtual void finish_projection(const void* /*sums*/, std::byte* /*state*/, size_t /*count*/) const {}
};

// Where a layer keeps things among its inputs and outputs. The sequence is input 0.
struct Roles {
  struct Weights {
    int matrix = kNone;
    int bias = kNone;
  };
  struct Gate {
    Weights input = {};  // a gate without these is left out
    Weights recurrent = {};
  };

  bool time_major = false;
  std::vector<Gate> gates = {};
  Weights projection = {};
  int32_t hidden_zero_point = 0;
  size_t state_input = 0;
  size_t state_output = 0;
  size_t sequence_output = 0;
};

// The matrices are float32 or int8, as the input is.
Choice recur(Roles roles, std::shared_ptr<const Cell> cell);

}  // namespace nnshim::cpu::recurrent
