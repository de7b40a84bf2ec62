// Nearly every layer that moves elements is a few of these.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/thread_pool.h"
#include "kernels/moves.h"

namespace nnshim::cpu {

// One loop of a copy. Steps are in elements; a source's may be 0 or negative.
struct CopyAxis {
  int64_t count = 0;
  int64_t from = 0;
  int64_t to = 0;
};

// Copies the elements that nested loops reach, in whichever order and with whichever kernel suits the strides.
class StridedCopy {
 public:
  // No count is 0, and no element is written twice.
  StridedCopy(std::vector<CopyAxis> axes, size_t element_size, const kernels::MoveKernels& moves);

  void operator()(const std::byte* from, std::byte* to, Team& team) const;

 private:
  enum class Kind : uint8_t { kCopy, kRepeat, kTranspose };

  void move_rows(const std::byte* from, std::byte* to, int64_t first, int64_t last) const;

  const kernels::MoveKernels* moves_;
  Kind kind_ = Kind::kCopy;
  // From here on, steps are in bytes.
  std::vector<CopyAxis> outer_;
  CopyAxis rows_ = {1, 0, 0};
  int64_t row_bytes_;
  int64_t unit_bytes_ = 0;   // of what is repeated or transposed
  int64_t column_step_ = 0;  // between a transposition's output rows
  int64_t planes_ = 1;
};

}  // namespace nnshim::cpu
