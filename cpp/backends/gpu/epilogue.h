// The element-wise steps that a shader runs on each result before it stores it: see shaders/epilogue.glsl.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "backends/gpu/tensor.h"
#include "backends/gpu/values.h"

namespace nnshim::gpu {

// What every device allows a texel buffer.
inline constexpr int64_t kMostTableEntries = 65536;

// How the rows of a result find theirs in an operand. The shapes are of the axes that count rows. Nothing, if the two
// alternate too often.
std::optional<Broadcast> broadcast_rows(const Shape& operand, const Shape& result);

// A plain value that touches nothing else, so fusion tries a layer on a copy and then asks whether it fits().
class Epilogue {
 public:
  using Register = int;
  static constexpr Register kOwnResult = 0;

  struct Operand {
    ValueId value;
    int64_t width;
    int flags;
    Broadcast rows;
  };

  // For a result in rows of `width`, from a shader that has some slots and table entries of its own.
  Epilogue(const Graph& graph, const Values& values, int64_t width, size_t used_slots, size_t used_entries);

  int64_t width() const { return width_; }
  bool fits() const;

  Register step(int operation, std::array<Register, 3> inputs, float p = 0, float q = 0);
  Register constant(float number) { return step(kOpConstant, {}, number); }
  // One number for each element of a row.
  Register channels(std::span<const double> numbers);

  // The value, broadcast to `shape`.
  Register read(ValueId value, const Shape& shape);
  // The same, for a step whose result is the same whether or not its input is first rounded to its type.
  Register read_unrounded(ValueId value, const Shape& shape);
  // A value of any shape that holds one number for each element of a row.
  Register read_row(ValueId value);
  // Says that the last result is the value.
  void define(ValueId value);
  bool defines(ValueId value) const { return defined_.contains(values_->source(value)); }
  Register last() const { return steps_.empty() ? kOwnResult : kSlots + static_cast<int>(steps_.size()) - 1; }

  // They take the slots after the shader's own.
  const std::vector<Operand>& operands() const { return operands_; }
  void write_to(Dispatch& dispatch) const;

 private:
  struct Step {
    int code;
    vec4 arguments;
    vec4 rounding;
  };

  Register load(ValueId value, const Shape& shape);
  Register bind(const Operand& operand);

  const Graph* graph_;
  const Values* values_;
  int64_t width_;
  size_t used_slots_;
  size_t used_entries_;
  bool is_misshapen_ = false;
  std::vector<Step> steps_;
  std::vector<Operand> operands_;
  std::vector<ivec4> table_;
  std::map<ValueId, Register> defined_;
};

// The bits of up to four of the numbers as floats, from `first` on.
ivec4 float_entry(std::span<const double> numbers, size_t first);

}  // namespace nnshim::gpu
