#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/reference/coordinates.h"

namespace nnshim::reference {

// Picks elements from inputs for an output. Where all share one encoding it moves bytes, so that an int64 or a NaN's
// payload stays exact; elsewhere it moves real numbers.
class Mover {
 public:
  // An element of one of the inputs, or the filler.
  struct Source {
    size_t input = 0;
    int64_t offset = kFiller;
  };
  static constexpr int64_t kFiller = -1;

  // Elements come from the inputs in [first, last), and go to the first `outputs` outputs.
  Mover(const Operands& operands, size_t first, size_t last, size_t outputs = 1);
  explicit Mover(const Operands& operands) : Mover(operands, 0, 1) {}

  // The filler is real zero unless this gives its stored value.
  void fill_with(double stored) { filler_ = operands_.output().decode(stored); }

  void move(size_t output, FunctionRef<Source(const Coordinate& at, int64_t offset)> source) const;
  // The same from input 0, by a function that turns an output's coordinate into the input's. A negative entry in that
  // picks the filler.
  void map(FunctionRef<Coordinate(Coordinate at)> source, size_t output = 0) const;

 private:
  const Operands& operands_;
  bool moves_bytes_ = true;
  std::vector<Reals> reals_;  // of each input, unless it moves bytes
  double filler_ = 0;
};

}  // namespace nnshim::reference
