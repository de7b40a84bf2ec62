// The element-wise parts of a quantized LSTM's step, bit for bit as backends/shared/fixed_point.h defines them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nnshim::kernels {

// The positive number fraction * 2^(exponent - 31), with the exponent in [-31, 21].
struct Multiplier {
  int32_t fraction = 0;
  int exponent = 0;
};

struct ScaledSums {
  const int32_t* sums = nullptr;
  Multiplier multiplier = {};
};

struct IntegerGateTerms {
  ScaledSums from_input;
  ScaledSums from_state;
  const int16_t* peephole = nullptr;  // may be null
  Multiplier peephole_multiplier = {};
  const int16_t* cell = nullptr;
};

struct Bounds {
  int32_t low = 0;
  int32_t high = 0;
};

// None works in place, or touches memory past `count` elements.
struct IntegerLstmKernels {
  void (*add_terms)(const IntegerGateTerms& terms, int16_t* gate, size_t count);
  void (*logistic)(const int16_t* from, int integer_bits, int16_t* to, size_t count);
  void (*tanh)(const int16_t* from, int integer_bits, int16_t* to, size_t count);
  // forget * cell + admit * update. A null `admit` is 1 - forget.
  void (*update_cell)(const int16_t* admit, const int16_t* forget, const int16_t* update, const int16_t* cell,
                      int cell_integer_bits, Bounds bounds, int16_t* next_cell, size_t count);
  void (*multiply)(const int16_t* a, const int16_t* b, Multiplier multiplier, int32_t zero_point, int8_t* to,
                   size_t count);
  void (*requantize)(ScaledSums from, int32_t zero_point, Bounds bounds, int8_t* to, size_t count);
};

}  // namespace nnshim::kernels
