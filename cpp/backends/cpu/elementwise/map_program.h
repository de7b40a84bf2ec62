// Runs a list of element-wise kernels over a tensor tile by tile, so that what passes between them stays in the L1
// cache. An input that broadcasts is spread out over a tile first, so every kernel sees only plain arrays.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <vector>

#include "backends/schedule.h"
#include "kernels/isa.h"
#include "kernels/maps.h"

namespace nnshim::cpu {

class MapProgram {
 public:
  // Names an input or the result of an instruction.
  using Slot = int;
  static constexpr size_t kMaxSlots = 160;

  // `shape` is the output's.
  MapProgram(const Shape& shape, kernels::Isa isa) : shape_(shape), isa_(isa) {}

  Slot input(BufferId buffer, const TensorType& type);
  // `table` is kept alive for the params that point into it.
  Slot apply(kernels::MapKernel kernel, const kernels::MapParams& params, std::initializer_list<Slot> arguments,
             size_t element_size, Bytes table = {});
  kernels::MapParams& params(Slot result) { return slots_[result].params; }

  // Gives `step` its kernel, inputs and scratch, to write `result`. What that does not need is left out.
  void finish(Slot result, Step& step) const;

 private:
  struct Definition {
    size_t element_size = 0;
    BufferId buffer = kNone;  // of an input
    Shape shape = {};
    kernels::MapKernel kernel = nullptr;
    kernels::MapParams params = {};
    std::vector<Slot> arguments = {};
    Bytes table = {};
  };

  Slot add(Definition definition);

  Shape shape_;
  kernels::Isa isa_;
  std::vector<Definition> slots_;
};

}  // namespace nnshim::cpu
