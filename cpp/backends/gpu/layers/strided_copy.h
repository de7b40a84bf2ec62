// One dispatch that moves elements: see shaders/move.comp.
#pragma once

#include <vector>

#include "backends/gpu/lowering.h"

namespace nnshim::gpu {

// An axis of the result. Its index i reads the source's (i - before) * stride, if that is within `length`.
struct CopyAxis {
  CopyAxis(int64_t count, int64_t step) : size(count), stride(step), length(count) {}

  bool is_padded() const { return length != size; }

  int64_t size;
  int64_t stride;
  int64_t before = 0;
  int64_t length;
  bool is_listed = false;  // i stands for list[i]
};

struct StridedCopy {
  std::vector<CopyAxis> axes;  // outermost first
  int64_t first = 0;
  PadMode padding = PadMode::kConstant;
  double filler = 0;  // a real number
  std::vector<int64_t> list = {};

  // Whether a shader has room for its axes.
  bool fits() const;
};

void add_copy(Lowering& lowering, const StridedCopy& copy, const DeviceTensor& from, const DeviceTensor& to);
// These give a new tensor of the same type, in rows of `width`.
DeviceTensor copied(Lowering& lowering, const StridedCopy& copy, const DeviceTensor& from, int64_t width);
DeviceTensor copy_into_rows(Lowering& lowering, const DeviceTensor& from, int64_t width);

// The option kConverts of shaders/copies.glsl.
int converted_slots(std::span<const DeviceTensor> inputs, const DeviceTensor& result);

}  // namespace nnshim::gpu
