// The operands that pass between the stages of one run of a model.
#pragma once

#include <span>
#include <vector>

#include "convert/stage.h"
#include "runtime/plan.h"
#include "runtime/program.h"

namespace nnshim {

// The state that one iteration of a WHILE hands to the next.
struct LoopState {
  std::vector<Argument> arguments;
  std::vector<GrowingBuffer> buffers;
};

// A frame's memory, which goes from one run to the next.
struct FrameStorage {
  std::vector<Slot> slots;
  std::vector<GrowingBuffer> buffers;  // for each operand
  std::vector<void*> ports;
  std::vector<int32_t> row_counts;
  LoopState current;
  LoopState next;
};

// For each operand, its position among the model's outputs, or kNone.
std::vector<int32_t> output_positions(const nnapi::Model& model);

class Frame {
 public:
  // Throws if the arguments do not fit the model's inputs.
  Frame(const nnapi::Model& model, std::span<const int32_t> output_positions, FrameStorage& storage,
        std::span<const Argument> inputs, OutputPlacer place);

  std::span<const Slot> slots() const { return storage_.slots; }
  FrameStorage& storage() { return storage_; }

  Argument argument(uint32_t operand) const;

  // Where to write an operand: the caller's memory, if it is an output that the caller wants.
  void* allocate(uint32_t operand, const Shape& shape);
  // Room for an operand whose shape is known only once it is written. Follow it with adopt().
  void* reserve(uint32_t operand, size_t bytes) { return storage_.buffers[operand].reserve(bytes); }
  // Takes data that outlasts the run as an operand's value.
  void adopt(uint32_t operand, Slot slot);

 private:
  TensorType checked_type(uint32_t operand, const Shape& shape) const;

  const nnapi::Model& model_;
  std::span<const int32_t> output_positions_;
  FrameStorage& storage_;
  OutputPlacer place_;
};

}  // namespace nnshim
