#include "backends/reference/mover.h"

#include <algorithm>
#include <cstring>

namespace nnshim::reference {

Mover::Mover(const Operands& operands, size_t first, size_t last, size_t outputs) : operands_(operands) {
  const ElementType& encoding = operands.output();
  const auto shares = [&](const ElementType& type) { return !type.channels && same_encoding(type, encoding); };
  for (size_t i = first; i < last; ++i) moves_bytes_ = moves_bytes_ && shares(operands.input(i));
  for (size_t i = 0; i < outputs; ++i) moves_bytes_ = moves_bytes_ && shares(operands.output(i));
  if (moves_bytes_) return;
  reals_.resize(last);
  for (size_t i = first; i < last; ++i) reals_[i] = operands.reals(i);
}

void Mover::move(size_t output, FunctionRef<Source(const Coordinate& at, int64_t offset)> source) const {
  const TensorType& type = operands_.output(output);
  if (!moves_bytes_) {
    Reals result(type.elements());
    for_each_coordinate(type.shape, [&](const Coordinate& at, int64_t offset) {
      const Source from = source(at, offset);
      result[offset] = from.offset == kFiller ? filler_ : reals_[from.input][from.offset];
    });
    operands_.write(result, output);
    return;
  }
  const size_t size = size_of(type.dtype);
  const Tensor filler = make_tensor({type, Shape{}}, {&filler_, 1});
  for_each_coordinate(type.shape, [&](const Coordinate& at, int64_t offset) {
    const Source from = source(at, offset);
    const std::byte* element =
        from.offset == kFiller ? filler.data.data() : operands_.input_data(from.input) + from.offset * size;
    std::memcpy(operands_.output_data(output) + offset * size, element, size);
  });
}

void Mover::map(FunctionRef<Coordinate(Coordinate at)> source, size_t output) const {
  move(output, [&](const Coordinate& at, int64_t /*offset*/) {
    const Coordinate from = source(at);
    const bool is_filler = std::any_of(from.begin(), from.end(), [](int64_t index) { return index < 0; });
    return is_filler ? Source{} : Source{0, offset_of(from, operands_.input(0).shape)};
  });
}

}  // namespace nnshim::reference
