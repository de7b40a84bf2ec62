// Tensors with their data, and the slow, general way to read and write the numbers in them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "base/tensor_type.h"

namespace nnshim {

struct Tensor {
  TensorType type;
  Bytes data;
};

// The elements as stored, with no scale or zero point applied.
std::vector<double> read_stored(const TensorType& type, const void* data);
void write_stored(std::span<const double> stored, const TensorType& type, void* data);

// The numbers that the elements stand for.
std::vector<double> read_reals(const TensorType& type, const void* data);
void write_reals(std::span<const double> reals, const TensorType& type, void* data);

// The same as read_reals() for float16 and quantized types, at speed and without the doubles.
void widen(const TensorType& type, const void* data, float* reals);

// Exact for every int64. Throws unless the type is int32 or int64.
std::vector<int64_t> read_integers(const TensorType& type, const void* data);

Tensor make_tensor(const TensorType& type, std::span<const double> reals);

}  // namespace nnshim
