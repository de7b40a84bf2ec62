// Kernels that move bytes. Strides are in bytes, and may be negative or 0. None touches a byte outside its rows.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nnshim::kernels {

struct RowMove {
  const std::byte* from;
  ptrdiff_t from_stride;
  std::byte* to;
  ptrdiff_t to_stride;
  size_t rows;
  size_t row_bytes;  // positive
};

struct MoveKernels {
  void (*copy)(const RowMove& move);
  // Fills each row with the element, of 1, 2, 4 or 8 bytes, that its source starts with.
  void (*repeat)(const RowMove& move, size_t element_size);
  // Row i comes from row indices[i].
  void (*gather)(const RowMove& move, const int32_t* indices);
  // Each source row, of elements of 1, 2, 4 or 8 bytes, becomes a column.
  void (*transpose)(const RowMove& move, size_t element_size);
};

}  // namespace nnshim::kernels
