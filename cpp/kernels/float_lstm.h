// The element-wise parts of a float LSTM's or RNN's step.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/epilogue.h"

namespace nnshim::kernels {

// An activation. By default, none.
struct Squash {
  enum class Function : uint8_t { kClamp, kTanh, kSigmoid };

  Function function = Function::kClamp;
  Range range = {};  // of kClamp
};

struct FloatGateTerms {
  const float* from_input = nullptr;
  const float* from_state = nullptr;
  const float* peephole = nullptr;  // may be null
  const float* cell = nullptr;
};

// None works in place, or touches memory past `count` elements.
struct FloatLstmKernels {
  void (*add_terms)(FloatGateTerms terms, Squash squash, float* gate, size_t count);
  // Layer norm.
  void (*normalize)(const float* sums, const float* weights, const float* bias, float epsilon, Squash squash,
                    float* gate, size_t count);
  // forget * cell + admit * update. A null `admit` is 1 - forget.
  void (*update_cell)(const float* admit, const float* forget, const float* update, const float* cell, Range range,
                      float* next_cell, size_t count);
  // gate * squash(cell).
  void (*reveal)(const float* gate, const float* cell, Squash squash, float* hidden, size_t count);
};

}  // namespace nnshim::kernels
