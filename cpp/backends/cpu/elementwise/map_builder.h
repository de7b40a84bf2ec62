// Turns element-wise layers into a MapProgram. Whatever is a function of one 8-bit tensor, through however many layers,
// becomes one table; what has no kernel in its own types goes through float32.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "backends/cpu/choice.h"
#include "backends/cpu/elementwise/map_program.h"
#include "kernels/halves.h"

namespace nnshim::cpu {

class MapBuilder {
 public:
  // A layer takes no more slots than this, its inputs included.
  static constexpr size_t kSlotsPerLayer = 10;

  struct Term {
    ElementType type;
    MapProgram::Slot slot = 0;
    // If the term is a function of the bytes in `source`, its value for each of them. A scalar constant has its one
    // value here, and no source.
    std::optional<Tensor> values = std::nullopt;
    std::optional<MapProgram::Slot> source = std::nullopt;
    bool takes_clamp = false;
  };

  MapBuilder(const Shape& shape, kernels::Isa isa);

  // Why add() cannot take an element-wise node, if it cannot.
  static std::optional<std::string> refusal(NodeView node);

  Term input(BufferId buffer, const TensorType& type, const std::optional<Bytes>& constant = std::nullopt);
  Term add(const Layer& layer, std::span<const Term> inputs, const ElementType& output);
  // Makes the instruction behind a term that takes_clamp do so. Nothing may need the term as it was.
  Term clamp(Term term, const Clamp& bounds);

  void finish(const Term& result, Step& step);

 private:
  using Terms = std::span<const Term>;
  using Slot = MapProgram::Slot;

  Term look_up(Slot source, Tensor table);
  Slot floats(const Term& term);
  Term encode(Slot floats, const ElementType& type);
  Slot apply(kernels::Unary function, Slot floats, float a = 0, float b = 0);
  Term apply(kernels::MapKernel kernel, const Term& x, const Term& y, const ElementType& output);
  Term arithmetic(kernels::Binary operation, Terms inputs, const ElementType& output);
  Term convert(const Term& term, const ElementType& type);

  Term compute(const Activation& layer, Terms inputs, const ElementType& output);
  Term compute(const ElementwiseUnary& layer, Terms inputs, const ElementType& output);
  Term compute(const Floor& layer, Terms inputs, const ElementType& output);
  Term compute(const ElementwiseBinary& layer, Terms inputs, const ElementType& output);
  Term compute(const ExtendedBinary& layer, Terms inputs, const ElementType& output);
  Term compute(const Comparison& layer, Terms inputs, const ElementType& output);
  Term compute(const LogicalBinary& layer, Terms inputs, const ElementType& output);
  Term compute(const Prelu& layer, Terms inputs, const ElementType& output);
  Term compute(const Select& layer, Terms inputs, const ElementType& output);
  Term compute(const Quantize& layer, Terms inputs, const ElementType& output);
  Term compute(const Dequantize& layer, Terms inputs, const ElementType& output);
  Term compute(const Cast& layer, Terms inputs, const ElementType& output);

  MapProgram program_;
  const kernels::UnaryKernels& unary_;
  const kernels::BinaryKernels& binary_;
  const kernels::TableKernels& tables_;
  const kernels::HalfKernels& halves_;
};

}  // namespace nnshim::cpu
